"""`fedplug new`."""

import importlib.resources
import importlib.util
import keyword
import re
import shlex
import string
import sys
from pathlib import Path
from typing import Annotated

import typer

from fedplug.registry.hooks import API_VERSION

_NAME = re.compile(r"[a-z][a-z0-9]*([-_.][a-z0-9]+)*")
_LONGEST = 64
# Where each template goes.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "pack.py": "src/{module}/__init__.py",
    "test_pack.py": "tests/test_{module}.py",
}


def new(
    name: Annotated[str, typer.Argument(help="The pack's name, such as acme-stats.")],
    directory: Annotated[Path, typer.Option(help="Where to make the folder NAME.")] = Path(),
) -> None:
    """Write a pack that is ready to install, with its tests."""
    if not _NAME.fullmatch(name) or len(name) > _LONGEST:
        raise ValueError(
            f"{name!r} cannot name a pack. Use up to {_LONGEST} lower-case letters and digits, "
            "with a letter first and - _ or . between words, as in acme-stats."
        )
    root, module = directory / name, re.sub(r"[-.]", "_", name)
    if root.exists() or root.is_symlink():
        raise FileExistsError(f"{root} already exists. Choose another name, or move it away.")
    if _is_taken(module):
        raise ValueError(f"{name!r} cannot name a pack: in Python, `{module}` is already taken.")
    root.mkdir(parents=True)
    templates = importlib.resources.files("fedplug.cli") / "templates"
    for source, target in _FILES.items():
        template = string.Template((templates / f"{source}.template").read_text("utf-8"))
        path = root / target.format(module=module)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(template.substitute(name=name, module=module, api=API_VERSION), "utf-8")
    print(f"Wrote the pack {name}. To install and test it:\n")
    print(f"    cd {shlex.quote(str(root))}\n    pip install --editable '.[test]'\n    pytest")


def _is_taken(module: str) -> bool:
    if keyword.iskeyword(module) or module in sys.stdlib_module_names:
        return True
    # Any folder on the path counts as a namespace package, which has no origin and hides nothing.
    return getattr(importlib.util.find_spec(module), "origin", None) is not None

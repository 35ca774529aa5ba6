"""Finds the program that a command line names."""

import contextlib
import importlib
import operator
import pathlib
import re
import sys
from collections.abc import Iterator
from typing import Annotated, TypeAlias

import typer

from fedplug.extend.quiet import quiet_start
from fedplug.registry import registry
from fedplug.runtime import load
from fedplug.support.naming import suggest
from fedplug.tracing.computation import Computation, Polymorphic

Program: TypeAlias = Annotated[
    str, typer.Argument(metavar="PROGRAM", help="A saved file, or module:name.")
]
Profile: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="A profile in fedplug.toml.")
]
Trusted: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--trusted",
        help="Load a file that could reach files, the network or Python, or is past the limits.",
    ),
]

_IMPORTABLE = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")
_SCRIPT = re.compile(r"(.*\.py)(:[\w.]+)?")


def load_program(text: str, trusted: bool = False) -> Computation:
    """Returns the computation in the file `text` or, if there is none, at `module:name`."""
    reference = _IMPORTABLE.fullmatch(text)
    if reference and not pathlib.Path(text).exists():
        return _imported(reference[1], reference[2])
    if script := _SCRIPT.fullmatch(text):
        file = pathlib.Path(script[1])
        place = "" if file.parent == pathlib.Path() else f", from the folder {file.parent}"
        raise ValueError(
            f"Name a computation in that module, as in {file.stem}{script[2] or ':NAME'}{place}."
        )
    registry()  # First, so that a warning of a broken plugin is not hidden.
    try:
        with quiet_start():
            return load(text, trusted)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"There is no file {text}. A program is a saved file, or module:name."
        ) from None
    except PermissionError as error:
        raise PermissionError(str(error).replace("trusted=True", "--trusted")) from None


@contextlib.contextmanager
def naming(program: str) -> Iterator[None]:
    """Adds the program's name to any error: some damage shows only when it is compiled or run."""
    try:
        yield
    except Exception as error:
        error.add_note(f"The program is {program}.")
        raise


def _imported(module_name: str, name: str) -> Computation:
    # An installed script, unlike `python -m`, does not search the current directory.
    if (here := str(pathlib.Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        module = importlib.import_module(module_name.removesuffix(".py"))
    except (ImportError, SyntaxError) as error:
        raise ValueError(f"Cannot import {module_name}: {error}.") from error
    except SystemExit as error:
        raise ValueError(
            f"Cannot import {module_name}: it exits, with {error.code!r}. "
            'Put its script under `if __name__ == "__main__"`.'
        ) from error
    try:
        found = operator.attrgetter(name)(module)
    except AttributeError:
        hint = suggest(name, vars(module))
        raise ValueError(f"The module {module_name} has no {name!r}.{hint}") from None
    if isinstance(found, Polymorphic):
        raise TypeError(f"{module_name}:{name} is polymorphic. Give it its parameter types.")
    if not isinstance(found, Computation):
        raise TypeError(f"{module_name}:{name} is a {type(found).__name__}, not a computation.")
    return found

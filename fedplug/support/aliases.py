"""Lets `import` reach the modules that a package has only as attributes."""

import inspect
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class AliasFinder:
    """Imports `package.a.b` as that attribute, where the package has no file `a`.

    It must come first in `sys.meta_path`, or an alias's submodules would be run a second time.
    """

    def __init__(self, package: str, path: Sequence[str]) -> None:
        self._package, self._path = package, path

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != self._package or not parts:
            return None
        has_file = PathFinder.find_spec(f"{package}.{parts[0]}", self._path)
        # The attribute is not read yet: every other thread's imports wait for this method.
        return None if has_file else ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, blank: ModuleType) -> None:
        name = blank.__name__
        parent, _, attribute = name.rpartition(".")
        try:
            module = getattr(sys.modules[parent], attribute)
        except AttributeError as error:
            raise ModuleNotFoundError(f"No module named {name!r}: {error}", name=name) from None
        if not inspect.ismodule(module):
            raise ModuleNotFoundError(f"{name} is no module. Import it from {parent}.", name=name)
        vars(module).setdefault("__path__", [])  # Only a package can be imported from further.
        sys.modules[name] = module

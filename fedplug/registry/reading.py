"""Reads one plugin's records."""

import collections
import inspect
import re
from collections.abc import Mapping
from typing import Any

import attrs
import pluggy

from fedplug.registry.hooks import API_VERSION, KINDS, HookSpecs


def _normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


@attrs.frozen(eq=False)
class Plugin:
    """One plugin's records by kind or, if it is broken, what went wrong."""

    name: str
    distribution: str | None = None
    version: str | None = None
    pack_name: str | None = None
    records: Mapping[str, tuple[Any, ...]] = attrs.field(factory=dict, repr=False)
    error: str | None = None
    # The object that has the hooks.
    source: object = attrs.field(default=None, repr=False)

    @property
    def names(self) -> list[str]:
        """The names of its entry point, its pack and its distribution."""
        return [name for name in (self.name, self.pack_name, self.distribution) if name]

    def is_called(self, name: str) -> bool:
        """Tells whether `name` is one of its names. A distribution's is matched as pip does."""
        return name in self.names or _normalized(name) == _normalized(self.distribution or " ")

    @property
    def complaint(self) -> str:
        """What to say of it if it is broken."""
        return f"The plugin {self} is broken. {self.error}"

    def __str__(self) -> str:
        source = f" (from {self.distribution} {self.version})" if self.distribution else ""
        return self.name + source


def read_plugin(source: object, plugin: Plugin) -> Plugin:
    """Returns `plugin` with the records that the hooks of `source` give."""
    api = getattr(source, "api", API_VERSION)
    # A package's `api` may well be a submodule, and no version.
    if api != API_VERSION and not inspect.ismodule(api):
        raise ValueError(f"It is written for API {api!r}, and this fedplug has API {API_VERSION}.")
    # A manager for each plugin, so that every record's owner is known.
    manager = pluggy.PluginManager("fedplug")
    manager.add_hookspecs(HookSpecs)
    manager.register(source)
    manager.check_pending()
    if not manager.get_hookcallers(source):
        raise TypeError(
            f"{getattr(source, '__name__', source)!r} has no hooks. A plugin is a Pack, as in "
            '"module:pack", or has functions that are marked with `hookimpl`.'
        )
    records = {kind: _records(manager, kind) for kind in KINDS}
    name = getattr(source, "name", None)
    pack_name = name if isinstance(name, str) else None
    return attrs.evolve(plugin, pack_name=pack_name, records=records, source=source)


def _records(manager: pluggy.PluginManager, kind: str) -> tuple[Any, ...]:
    hook = f"fedplug_{kind}"
    found = tuple(record for result in getattr(manager.hook, hook)() for record in result)
    wanted: Any = KINDS[kind]
    if not all(isinstance(record, wanted) and isinstance(record.name, str) for record in found):
        raise TypeError(f"{hook} must return {wanted.__name__} records, named by strings.")
    for name, count in collections.Counter(record.name for record in found).items():
        if count > 1:
            raise ValueError(f"{hook} returns {count} records named {name!r}.")
    return found

"""Finds the installed plugins, and reads their records."""

import functools
import importlib.metadata
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import attrs
import pluggy

from fedplug.registry.hooks import API_VERSION, KINDS, HookSpecs


@attrs.frozen(eq=False)
class Plugin:
    """One plugin's records by kind or, if it is broken, what went wrong."""

    name: str
    distribution: str | None = None
    version: str | None = None
    pack_name: str | None = None
    records: Mapping[str, tuple[Any, ...]] = attrs.field(factory=dict)
    error: str | None = None

    def is_called(self, name: str) -> bool:
        """Tells whether `name` is that of its entry point, its pack or its distribution."""
        return name in (self.name, self.pack_name, self.distribution)

    def __str__(self) -> str:
        source = f" (from {self.distribution} {self.version})" if self.distribution else ""
        return self.name + source


def read_plugin(source: object, plugin: Plugin) -> Plugin:
    """Returns `plugin` with the records that the hooks of `source` give."""
    if (api := getattr(source, "api", API_VERSION)) != API_VERSION:
        raise ValueError(f"It is written for API {api}, and this fedplug has API {API_VERSION}.")
    # A manager for each plugin, so that every record's owner is known.
    manager = pluggy.PluginManager("fedplug")
    manager.add_hookspecs(HookSpecs)
    manager.register(source)
    manager.check_pending()
    records = {}
    for kind, record_class in KINDS.items():
        results = getattr(manager.hook, f"fedplug_{kind}")()
        records[kind] = tuple(record for result in results for record in result)
        if not all(isinstance(record, record_class) for record in records[kind]):
            raise TypeError(f"fedplug_{kind} must return {record_class.__name__} records.")
    return attrs.evolve(plugin, pack_name=getattr(source, "name", None), records=records)


@functools.cache
def _entry_points() -> list[importlib.metadata.EntryPoint]:
    found = importlib.metadata.entry_points(group="fedplug")
    return sorted(found, key=lambda entry: (entry.name, entry.value))


def _is_importing(module: str) -> bool:
    return bool(getattr(getattr(sys.modules.get(module), "__spec__", None), "_initializing", False))


_settled: dict[int, Plugin] = {}
_installed: tuple[Plugin, ...] | None = None


def installed_plugins() -> tuple[Plugin, ...]:
    """Returns every plugin with a `fedplug` entry point. A broken one does not stop the rest."""
    global _installed
    if _installed is not None:
        return _installed
    plugins = tuple(_load(position, entry) for position, entry in enumerate(_entry_points()))
    if len(_settled) == len(plugins):
        _installed = plugins
    return plugins


def _load(position: int, entry: importlib.metadata.EntryPoint) -> Plugin:
    if position in _settled:
        return _settled[position]
    metadata = entry.dist.metadata if entry.dist else None
    origin = (metadata["Name"], metadata["Version"]) if metadata else ()
    plugin = Plugin(entry.name, *origin)
    try:
        plugin = read_plugin(entry.load(), plugin)
    except (Exception, SystemExit) as error:
        plugin = attrs.evolve(plugin, error=f"{type(error).__name__}: {error}")
    # A pack that uses fedplug as it is imported gets here half built, and is read again later.
    if _is_importing(entry.module):
        return plugin
    if _settled.setdefault(position, plugin) is plugin and plugin.error:
        warnings.warn(f"The plugin {plugin} is broken. {plugin.error}", stacklevel=1)
    return _settled[position]

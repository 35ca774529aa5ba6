"""Finds the installed plugins.

A pack may use fedplug as it is imported, which asks for the plugins while it is half built. What is
read of it then is provisional, and it is read again later.
"""

import contextvars
import functools
import importlib.metadata
import sys
import warnings

import attrs

from fedplug.registry.reading import Plugin, read_plugin

# Each pack that uses fedplug as it is imported starts the import of the next. Past this depth a
# pack sees only the plugins that have begun to load, so that many cannot overflow the stack.
_MOST_NESTED_IMPORTS = 4

# The plugins whose imports led here, with the innermost last.
_loading: contextvars.ContextVar[tuple[Plugin, ...]] = contextvars.ContextVar("loading", default=())
_provisional: dict[Plugin, Plugin] = {}
_settled: dict[Plugin, Plugin] = {}
_installed: tuple[Plugin, ...] | None = None


@functools.cache
def _entry_points() -> dict[Plugin, importlib.metadata.EntryPoint]:
    """Maps each plugin, with no records yet, to its entry point. Those that all use come first."""
    found = {}
    for entry in importlib.metadata.entry_points(group="fedplug"):
        metadata = entry.dist.metadata if entry.dist else None
        origin = (metadata["Name"], metadata["Version"]) if metadata else ()
        found[Plugin(entry.name, *origin)] = entry
    order = sorted(found, key=lambda plugin: (plugin.distribution != "fedplug", str(plugin)))
    return {plugin: found[plugin] for plugin in order}


def installed_plugins() -> tuple[Plugin, ...]:
    """Returns every plugin with a `fedplug` entry point. A broken one does not stop the rest."""
    global _installed
    if _installed is not None:
        return _installed
    entries = _entry_points()
    plugins = tuple(_settled.get(blank) or _load(blank, entry) for blank, entry in entries.items())
    if len(_settled) == len(entries):
        _installed = plugins
    return plugins


def _load(blank: Plugin, entry: importlib.metadata.EntryPoint) -> Plugin:
    loading, module = _loading.get(), entry.value.partition(":")[0].strip()
    earlier = _provisional.get(blank)
    if earlier and blank in loading[:-1]:
        return earlier  # Its import waits for another's, so it has not changed.
    if len(loading) >= _MOST_NESTED_IMPORTS and module not in sys.modules:
        return blank
    # Whichever deployment or trace first needs the plugins must not affect their import.
    context = contextvars.Context()
    context.run(_loading.set, (*loading, blank))
    needed = [module, module.partition(".")[0]]
    try:
        plugin = context.run(lambda: read_plugin(entry.load(), blank))
    except (Exception, SystemExit) as error:
        plugin = attrs.evolve(blank, error=f"{type(error).__name__}: {error}")
        needed.append(_lacking_module(error))
    if any(map(_is_importing, needed)):
        # Registries are cached by their plugins' identity.
        if not earlier or (earlier.records, earlier.error) != (plugin.records, plugin.error):
            _provisional[blank] = plugin
        return _provisional[blank]
    if _settled.setdefault(blank, plugin) is plugin and plugin.error:
        warnings.warn(plugin.complaint, stacklevel=1)
    return _settled[blank]


def _lacking_module(error: BaseException) -> str:
    """Returns the module in which a name was missing, which may only be half built."""
    if isinstance(error, AttributeError):
        return str(getattr(error.obj, "__name__", ""))
    return (error.name or "") if isinstance(error, ImportError) else ""


def _is_importing(module: str) -> bool:
    return bool(getattr(getattr(sys.modules.get(module), "__spec__", None), "_initializing", False))

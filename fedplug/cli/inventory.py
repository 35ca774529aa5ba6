"""What is installed, as plain data."""

from typing import Any

from fedplug.registry import Registry
from fedplug.registry.hooks import API_VERSION, KINDS
from fedplug.registry.reading import Plugin
from fedplug.registry.records import Implementation, Kernel


def inventory(view: Registry) -> dict[str, Any]:
    """Returns the plugins, and how each intrinsic resolves on each strategy. It imports nothing."""
    views = {strategy: view.under(strategy) for strategy in sorted(view.strategies)}
    return {
        "api": API_VERSION,
        "plugins": [_plugin(plugin, view) for plugin in view.plugins],
        "resolution": {
            uri: {strategy: _resolution(uri, under) for strategy, under in views.items()}
            for uri in sorted(view.intrinsics)
        },
    }


def _plugin(plugin: Plugin, view: Registry) -> dict[str, Any]:
    return {
        "name": plugin.name,
        "pack": plugin.pack_name,
        "distribution": plugin.distribution,
        "version": plugin.version,
        "disabled": view.disables(plugin),
        "error": plugin.error,
        **{kind: sorted(record.name for record in plugin.records.get(kind, ())) for kind in KINDS},
    }


def _resolution(uri: str, view: Registry) -> dict[str, str | None]:
    try:
        found = view.find(uri)
    except ValueError:
        return {"how": "clash", "plugin": None}
    if isinstance(found, Implementation):
        how = "simulated" if found.simulation_only else "native"
        return {"how": how, "plugin": view.implementations.owner(found.name).name}
    if found is None:
        return {"how": "missing", "plugin": None}
    how = "kernel" if isinstance(found, Kernel) else "lowering"
    return {"how": how, "plugin": view.intrinsics.owner(uri).name}

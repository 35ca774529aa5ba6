"""Lets a function's code be pickled, and run in another process."""

import collections
import functools
import uuid
from typing import Any

import attrs

from fedplug import ir
from fedplug.compiler import lower
from fedplug.registry import Registry
from fedplug.registry.discovery import installed_plugins
from fedplug.registry.lookup import shared_view
from fedplug.registry.reading import Plugin, read_plugin
from fedplug.registry.records import Implementation

_MOST_KEPT = 256


@attrs.frozen(eq=False)
class Code:
    """A function's node and the plugins that give it meaning. It is the same object at each call.

    Unpickling it raises RuntimeError if a plugin that it needs is missing, or of another version.
    """

    node: ir.Node
    plugins: Registry

    def __reduce__(self) -> tuple[Any, ...]:
        view = self.plugins
        with view.activate():
            node = lower(self.node)
        needed = _needed(node, view)
        installed = [(p.name, p.distribution, p.version) for p in needed if p.distribution]
        # A pack that a test added is installed nowhere, so it has to come along.
        added = [(_token(p), p.name, p.source) for p in needed if not p.distribution]
        return _arrive, (node, view.strategy, view.prefer, view.disable, installed, added)


code_of = functools.lru_cache(maxsize=_MOST_KEPT)(Code)


def _needed(node: ir.Node, plugins: Registry) -> list[Plugin]:
    found: set[Plugin] = set()
    for part in ir.walk(node):
        if isinstance(part, ir.Compiled):
            found.add(plugins.backends.owner(part.backend))
        elif isinstance(part, ir.Intrinsic):
            found.add(plugins.intrinsics.owner(part.uri))
            if isinstance(native := plugins.find(part.uri), Implementation):
                found.add(plugins.implementations.owner(native.name))
                if native.strategy not in (None, plugins.strategy):
                    found.update(map(plugins.strategies.owner, plugins.lineage))
    return [plugin for plugin in plugins.plugins if plugin in found]


@functools.lru_cache(maxsize=_MOST_KEPT)
def _token(plugin: Plugin) -> str:
    return uuid.uuid4().hex


_arrived: collections.OrderedDict[str, Plugin] = collections.OrderedDict()


def _arrive(
    node: ir.Node,
    strategy: str,
    prefer: tuple[str, ...],
    disable: tuple[str, ...],
    installed: list[tuple[str, str, str]],
    added: list[tuple[str, str, object]],
) -> Code:
    """Makes a registry of only the plugins that the sender used: no other may change a result."""
    plugins = [_installed(*origin) for origin in installed]
    for token, name, source in added:
        if token not in _arrived:
            _arrived[token] = read_plugin(source, Plugin(name))
            if len(_arrived) > _MOST_KEPT:
                _arrived.popitem(last=False)
        plugins.append(_arrived[token])
    return code_of(node, shared_view(tuple(plugins), strategy, prefer, disable))


def _installed(name: str, distribution: str, version: str) -> Plugin:
    problem = "it is not installed"
    for plugin in installed_plugins():
        if (plugin.name, plugin.distribution) == (name, distribution):
            if plugin.version == version and not plugin.error:
                return plugin
            problem = f"it is broken: {plugin.error}" if plugin.error else f"it is {plugin.version}"
    raise RuntimeError(
        f"The program needs the plugin {name} from {distribution} {version}, but at this worker "
        f"{problem}. Install the same version wherever clients run."
    )

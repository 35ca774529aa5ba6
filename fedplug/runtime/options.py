"""Matches the options that were given to the strategies that take them."""

import contextlib
import inspect
from collections.abc import Iterator

from fedplug.registry import Registry
from fedplug.registry.records import StrategyFactory
from fedplug.settings import DEFAULT_STRATEGY, Options
from fedplug.settings.layers import Layer


def accepted_options(
    factory: StrategyFactory, options: Options, plugins: Registry
) -> dict[str, Layer]:
    """Returns each option that is for `factory`, with its source. A misspelt one is an error."""
    accepted = {}
    for name, layer in options.given:
        if layer.strategy in (None, factory.name):
            named, takes_any = _parameters(factory)
            if name not in named:
                if layer.strategy is None and any(name in n for n in _all_options(plugins)):
                    continue
                if not takes_any:
                    known = named if layer.strategy else named.union(*_all_options(plugins))
                    raise _unknown(name, layer, known)
            accepted[name] = layer
        elif layer.origin(name):
            # It is for another strategy, unless it is a misspelt setting, which would matter here.
            for named, takes_any in _loadable(plugins, layer.strategy):
                if name not in named and not takes_any:
                    raise _unknown(name, layer, named)
    return accepted


def _parameters(factory: StrategyFactory) -> tuple[set[str], bool]:
    """Returns the options that a strategy names, and whether it takes any other too."""
    parameters = inspect.signature(factory.load()).parameters.values()
    named = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    return named, any(p.kind is p.VAR_KEYWORD for p in parameters)


def _loadable(plugins: Registry, *strategies: str) -> Iterator[tuple[set[str], bool]]:
    for strategy in strategies:
        # A strategy that is missing or broken matters only to those who choose it.
        with contextlib.suppress(Exception):
            yield _parameters(plugins.strategies[strategy])


def _all_options(plugins: Registry) -> Iterator[set[str]]:
    """Imports each strategy only when it is reached, so the usual one comes first."""
    names = sorted(plugins.strategies, key=lambda name: name != DEFAULT_STRATEGY)
    return (named for named, _ in _loadable(plugins, *names))


def _unknown(name: str, layer: Layer, known: set[str]) -> ValueError:
    hint = layer.hint(name, known)
    if origin := layer.origin(name):
        owner = f"the strategy {layer.strategy!r}" if layer.strategy else "any strategy"
        return ValueError(f"{origin} is neither a setting nor an option of {owner}.{hint}")
    return ValueError(f"The strategy {layer.strategy!r} has no option {name!r}.{hint}")

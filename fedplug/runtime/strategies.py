"""Makes a strategy from its record and its options, and closes it."""

import contextvars
import inspect
from typing import Any, cast

from fedplug.registry import registry
from fedplug.registry.protocols import Strategy
from fedplug.registry.records import StrategyFactory
from fedplug.runtime.options import accepted_options
from fedplug.settings import Options, Settings
from fedplug.support.blocking import run_blocking
from fedplug.support.scoping import assigned

STRATEGY_METHODS = ("scatter", "replicate", "map", "fold", "gather")

_dry_run: contextvars.ContextVar[bool] = contextvars.ContextVar("dry_run", default=False)


class IncompleteStrategyError(TypeError):
    """A strategy lacks one of the five methods."""


def start_strategy(factory: StrategyFactory, options: Options) -> Strategy:
    """Makes a strategy, with those of the options that are for it."""
    if not callable(make := factory.load()):
        raise TypeError(
            f"The strategy {factory.name!r} must be given as a class or a function that makes it."
        )
    sources = accepted_options(factory, options, registry())
    if in_dry_run() and not factory.dry_run:
        return cast(Strategy, object())  # It may be a child, which its parent only holds.
    try:
        strategy: Strategy = make(**{name: layer.values[name] for name, layer in sources.items()})
    except (TypeError, ValueError) as error:
        if origins := [origin for name, layer in sources.items() if (origin := layer.origin(name))]:
            error.add_note(f"The strategy {factory.name!r} was given {' and '.join(origins)}.")
        raise
    for name in STRATEGY_METHODS:
        if not hasattr(strategy, name):
            raise IncompleteStrategyError(f"The strategy {factory.name!r} has no `{name}` method.")
    return strategy


def check_option_values(factory: StrategyFactory, options: Options) -> None:
    """Raises if a strategy would refuse its options, where it can tell and start nothing."""
    with assigned(_dry_run, True):
        close_strategy(start_strategy(factory, options))


def in_dry_run() -> bool:
    """Tells whether a strategy is being made only to check its options, and will not be used."""
    return _dry_run.get()


def close_strategy(strategy: Strategy) -> None:
    """Calls a strategy's `close`, which may be async, if it has one."""
    if hasattr(strategy, "close") and inspect.iscoroutine(closing := strategy.close()):
        run_blocking(closing)


def make_strategy(name: str, /, **options: Any) -> Strategy:
    """Makes a strategy by its name, with these options alone. The caller closes it."""
    settings = Settings().updated(strategy=name, **options)
    return start_strategy(registry().strategies[name], settings.options)

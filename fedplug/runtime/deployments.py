"""Deployments: the choice of how computations run, and the life of the chosen strategy."""

import atexit
import contextlib
import contextvars
import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from fedplug.compiler.passes import pipeline
from fedplug.registry import Registry, registry
from fedplug.registry.protocols import Strategy
from fedplug.registry.records import StrategyFactory
from fedplug.settings import Settings, current_settings, using_settings
from fedplug.support.blocking import run_blocking
from fedplug.support.naming import suggest
from fedplug.support.scoping import assigned


@attrs.frozen
class _Running:
    factory: StrategyFactory
    options: Mapping[str, Any]
    strategy: Strategy


_running: contextvars.ContextVar[_Running | None] = contextvars.ContextVar("running", default=None)


@contextlib.contextmanager
def deployment(
    *,
    strategy: str | None = None,
    num_clients: int | None = None,
    seed: int | None = None,
    passes: Sequence[str] | None = None,
    prefer: Sequence[str] | None = None,
    disable: Sequence[str] | None = None,
    **options: Any,
) -> Iterator[None]:
    """Sets how computations run within a block, in this thread or task.

    What is left unset comes from an enclosing deployment, then from `FEDPLUG_*` variables.

    Args:
        strategy: The name of the strategy. Other keywords are its options.
        num_clients: Needed only where no argument has a value for each client.
        seed: Makes random draws depend only on it, the call's number and the client's index.
        passes: Edits to the strategy's pipeline, such as `["+added", "-removed"]`.
        prefer: The plugins that win where two register one name.
        disable: Plugins and intrinsics to treat as not installed.
    """
    settings = current_settings().updated(
        strategy=strategy,
        num_clients=num_clients,
        seed=seed,
        passes=passes,
        prefer=prefer,
        disable=disable,
        **options,
    )
    with contextlib.ExitStack() as stack:
        stack.enter_context(using_settings(settings))
        plugins = registry()
        plugins.check_choices()
        if passes:
            pipeline(plugins, settings.passes)
        factory, outer = plugins.strategies[settings.strategy], _running.get()
        if outer is None or outer.factory is not factory or outer.options != settings.options:
            started = start_strategy(factory, settings.options)
            stack.callback(close_strategy, started)
            stack.enter_context(assigned(_running, _Running(factory, settings.options, started)))
        yield


def current_strategy(plugins: Registry) -> Strategy:
    """Returns the innermost deployment's strategy or, outside any, one that lasts until exit."""
    running = _running.get()
    return running.strategy if running else _lasting(plugins.strategies[plugins.strategy])


@functools.cache
def _lasting(factory: StrategyFactory) -> Strategy:
    strategy = start_strategy(factory, {})
    atexit.register(close_strategy, strategy)
    return strategy


def start_strategy(factory: StrategyFactory, options: Mapping[str, Any]) -> Strategy:
    """Makes a strategy, after checking the names of its options."""
    make = factory.load()
    if options:
        known = inspect.signature(make).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
            settings = attrs.fields_dict(Settings)
            for name in options.keys() - known.keys():
                hint = suggest(name, {*known, *settings} - {"options", "calls"})
                raise ValueError(f"The strategy {factory.name!r} has no option {name!r}.{hint}")
    strategy: Strategy = make(**options)
    return strategy


def close_strategy(strategy: Strategy) -> None:
    """Calls a strategy's `close`, which may be async, if it has one."""
    if hasattr(strategy, "close") and inspect.iscoroutine(closing := strategy.close()):
        run_blocking(closing)

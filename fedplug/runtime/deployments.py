"""Deployments: the choice, for a block or for the process, of how computations run."""

import atexit
import contextlib
import contextvars
import functools
import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from fedplug.compiler.passes import pipeline
from fedplug.registry import Registry, registry
from fedplug.registry.protocols import Strategy
from fedplug.registry.records import StrategyFactory
from fedplug.runtime.options import accepted_options
from fedplug.runtime.strategies import close_strategy, start_strategy
from fedplug.settings import Options, Settings, current_settings, using_settings
from fedplug.support.scoping import assigned


@attrs.frozen
class _Running:
    factory: StrategyFactory
    options: Options
    strategy: Strategy

    def serves(self, factory: StrategyFactory, options: Options) -> bool:
        return self.factory is factory and self.options == options


_running: contextvars.ContextVar[_Running | None] = contextvars.ContextVar("running", default=None)
# The strategies that were started outside any deployment.
_lasting: list[_Running] = []
_starting = threading.RLock()


@contextlib.contextmanager
def deployment(
    *,
    profile: str | None = None,
    strategy: str | None = None,
    num_clients: int | None = None,
    seed: int | None = None,
    passes: Sequence[str] | None = None,
    prefer: Sequence[str] | None = None,
    disable: Sequence[str] | None = None,
    **options: Any,
) -> Iterator[None]:
    """Sets how computations run within a block, in this thread or task.

    What is left unset comes from an enclosing deployment, then from `FEDPLUG_*` variables,
    then from `fedplug.toml`.

    Args:
        profile: The table of `fedplug.toml` to use, in place of `FEDPLUG_PROFILE`.
        strategy: The name of the strategy. Other keywords are its options.
        num_clients: Needed only where no argument has a value for each client.
        seed: Makes random draws depend only on it, the call's number and the client's index.
        passes: Edits to the strategy's pipeline, such as `["+added", "-removed"]`.
        prefer: The plugins that win where two register one name.
        disable: Plugins and intrinsics to treat as not installed.
    """
    settings = current_settings().updated(
        profile=profile,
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
        factory, outer = check_settings(settings, registry()), _running.get()
        if outer is None or not outer.serves(factory, settings.options):
            started = start_strategy(factory, settings.options)
            stack.callback(close_strategy, started)
            stack.enter_context(assigned(_running, _Running(factory, settings.options, started)))
        yield


def check_settings(settings: Settings, plugins: Registry) -> StrategyFactory:
    """Returns the chosen strategy's factory, or raises if a setting names what is not there."""
    for name in ("prefer", "disable"):
        with settings.blaming(name):
            plugins.check_choices(name)
    with settings.blaming("strategy"):
        factory = plugins.strategies[settings.strategy]
    for name, base in itertools.pairwise(plugins.lineage):
        if base not in plugins.strategies:
            raise ValueError(
                f"The strategy {name!r} of {plugins.strategies.owner(name)} extends one that is "
                f"missing. {plugins.strategies.why_missing(base)}"
            )
    if settings.passes:
        with settings.blaming("passes"):
            pipeline(plugins, settings.passes)
    accepted_options(factory, settings.options, plugins)
    return factory


def current_strategy(plugins: Registry) -> Strategy:
    """Returns the innermost deployment's strategy or, outside any, one that lasts until exit."""
    running = _running.get()
    return running.strategy if running else _lasting_strategy(current_settings(), plugins)


@functools.lru_cache(maxsize=8)
def _lasting_strategy(settings: Settings, plugins: Registry) -> Strategy:
    factory = check_settings(settings, plugins)
    with _starting:
        for running in _lasting:
            if running.serves(factory, settings.options):
                return running.strategy
        strategy = start_strategy(factory, settings.options)
        atexit.register(close_strategy, strategy)
        _lasting.append(_Running(factory, settings.options, strategy))
        return strategy

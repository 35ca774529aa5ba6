"""The way of a call: passes, then the executor stack."""

import functools
import weakref
from typing import Any

from fedplug import ir
from fedplug.compiler.checks import check_registered, check_runnable
from fedplug.compiler.passes import pipeline, run_passes
from fedplug.compiler.sites import number_sites
from fedplug.executors import Executor, FederatingExecutor, ReferenceResolvingExecutor
from fedplug.executors.draws import Draws
from fedplug.registry import Registry, registry
from fedplug.registry.protocols import Strategy
from fedplug.registry.records import PHASES
from fedplug.runtime.deployments import close_strategy, current_strategy, start_strategy
from fedplug.settings import Settings, current_settings, using_settings
from fedplug.support.blocking import run_blocking
from fedplug.tracing import Computation
from fedplug.types import Type
from fedplug.values import infer_type


@functools.lru_cache(maxsize=256)
def _optimized(
    plugins: Registry, edits: tuple[str, ...], simulation: bool, node: ir.Node
) -> ir.Node:
    with plugins.activate():
        plugins.check_choices()
        passes = pipeline(plugins, edits)
        rewrites = [record.name for record in passes if record.phase == PHASES[0]]
        node = run_passes(node, *rewrites)
        check_registered(node, plugins)
        try:
            check_runnable(node, plugins, simulation)
        except NotImplementedError:
            return node  # It can still be embedded. A call of it raises this again.
        node = run_passes(number_sites(node), *(record.name for record in passes[len(rewrites) :]))
    check_registered(node, plugins)
    return node


def _stack(settings: Settings, plugins: Registry, strategy: Strategy) -> Executor:
    target = FederatingExecutor(strategy, settings.num_clients, plugins)
    return ReferenceResolvingExecutor(
        target,
        prepare=functools.partial(_optimized, plugins, settings.passes, target.simulation),
        draws=lambda: Draws.of_call(settings.seed, next(settings.calls)),
    )


def create_executor(**deployment_settings: Any) -> Executor:
    """Returns the executor stack for the settings that `deployment` takes.

    All values in one executor have the same number of clients.
    """
    settings = current_settings().updated(**deployment_settings)
    with using_settings(settings):
        plugins = registry()
    plugins.check_choices()
    strategy = start_strategy(plugins.strategies[settings.strategy], settings.options)
    executor = _stack(settings, plugins, strategy)
    weakref.finalize(executor, close_strategy, strategy)
    return executor


class RuntimeContext:
    """The context outside all tracing, where a call runs."""

    def invoke(self, computation: Computation, argument: Any) -> Any:
        plugins = registry()
        executor = _stack(current_settings(), plugins, current_strategy(plugins))
        return run_blocking(_call(executor, computation, argument))

    def infer_type(self, value: Any) -> Type:
        return infer_type(value)


async def _call(executor: Executor, computation: Computation, argument: Any) -> Any:
    function = await executor.create_value(computation)
    parameter = computation.type_signature.parameter
    embedded = parameter and await executor.create_value(argument, parameter)
    return await (await executor.create_call(function, embedded)).compute()

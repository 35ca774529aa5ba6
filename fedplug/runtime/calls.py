"""The way of a call: passes, then the executor stack."""

import functools
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fedplug import ir
from fedplug.compiler.checks import check_registered, check_runnable
from fedplug.compiler.passes import pipeline, run_passes
from fedplug.compiler.sites import number_sites
from fedplug.executors import Executor, FederatingExecutor, ReferenceResolvingExecutor
from fedplug.executors.draws import Draws
from fedplug.registry import Registry, registry
from fedplug.registry.protocols import Strategy
from fedplug.registry.records import PHASES, CompilerPass
from fedplug.runtime.deployments import check_settings, current_strategy
from fedplug.runtime.strategies import close_strategy, start_strategy
from fedplug.settings import Settings, current_settings, using_settings
from fedplug.support.blocking import run_blocking
from fedplug.tracing import Computation
from fedplug.types import Type
from fedplug.values import infer_type


class Optimized(NamedTuple):
    """A program as it will run, and for each pass that ran, whether it changed anything."""

    node: ir.Node
    passes: Mapping[str, bool]


def optimize(
    plugins: Registry, edits: tuple[str, ...], simulation: bool, node: ir.Node
) -> Optimized:
    """Runs a deployment's pipeline, once for each program."""
    return _optimize(plugins, edits, simulation, node, ir.payload_names(node))


@functools.lru_cache(maxsize=256)
def _optimize(
    plugins: Registry, edits: tuple[str, ...], simulation: bool, node: ir.Node, names: object
) -> Optimized:
    changed: dict[str, bool] = {}

    def run(program: ir.Node, records: Iterable[CompilerPass]) -> ir.Node:
        for record in records:
            before, program = program, run_passes(program, record.name)
            changed[record.name] = program is not before
            # A pass may declare that it changes the type, but the caller still expects the old one.
            owner = plugins.passes.owner(record.name)
            what = f"the result of the pass {record.name!r} of {owner}, in a deployment,"
            before.type_signature.check_assignable_from(program.type_signature, what)
        check_registered(program, plugins)
        return program

    with plugins.activate():
        plugins.check_choices()
        passes = pipeline(plugins, edits)
        rewrites = [record for record in passes if record.phase == PHASES[0]]
        node = run(node, rewrites)
        try:
            check_runnable(node, plugins, simulation)
        except NotImplementedError:
            return Optimized(node, changed)  # It can be embedded. A call of it raises this again.
        return Optimized(run(number_sites(node), passes[len(rewrites) :]), changed)


def _stack(settings: Settings, plugins: Registry, strategy: Strategy) -> Executor:
    target = FederatingExecutor(strategy, settings.num_clients, plugins)
    return ReferenceResolvingExecutor(
        target,
        prepare=lambda node: optimize(plugins, settings.passes, target.simulation, node).node,
        draws=lambda: Draws.of_call(settings.seed, next(settings.calls)),
    )


def create_executor(**deployment_settings: Any) -> Executor:
    """Returns the executor stack for the settings that `deployment` takes.

    All values in one executor have the same number of clients.
    """
    settings = current_settings().updated(**deployment_settings)
    with using_settings(settings):
        plugins = registry()
        strategy = start_strategy(check_settings(settings, plugins), settings.options)
    executor = _stack(settings, plugins, strategy)
    weakref.finalize(executor, close_strategy, strategy)
    return executor


class RuntimeContext:
    """The context outside all tracing, where a call runs."""

    def invoke(self, computation: Computation, argument: Any) -> Any:
        settings = current_settings()
        with using_settings(settings):  # So that the variables and the file are read only once.
            plugins = registry()
            executor = _stack(settings, plugins, current_strategy(plugins))
        return run_blocking(_call(executor, computation, argument))

    def infer_type(self, value: Any) -> Type:
        return infer_type(value)


async def _call(executor: Executor, computation: Computation, argument: Any) -> Any:
    function = await executor.create_value(computation)
    parameter = computation.type_signature.parameter
    embedded = parameter and await executor.create_value(argument, parameter)
    return await (await executor.create_call(function, embedded)).compute()

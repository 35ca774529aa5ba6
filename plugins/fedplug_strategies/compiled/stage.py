"""The stage: all the client work between two server steps, as one intrinsic."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs

import fedplug
from fedplug import CLIENTS, SERVER, FederatedType, StructType, Type, Value, ir
from fedplug.extend import CallContext, Closure, Draws, current_draws
from fedplug.values import PerClient
from fedplug_strategies.registration import pack

SECURE_FOLD = "simulated_secure_aggregate"


def stage_result_type(spec: Any) -> Type:
    """Returns the result type for `<inputs,work,zero,accumulate,merge,report>`."""
    _, work, _, _, _, report = spec
    reports = [FederatedType(member, SERVER) for member in report.result]
    kept = [FederatedType(member, CLIENTS) for member in work.result[1]]
    return StructType([StructType(reports), StructType(kept)])


@pack.intrinsic(stage_result_type)
def federated_stage(
    inputs: Value, work: Value, zero: Value, accumulate: Value, merge: Value, report: Value
) -> Any:
    """Maps `work` over a struct of `inputs`, which gives `<updates,kept>` at each client.

    The updates are aggregated, and the kept values stay at the clients.
    """
    if len(inputs):
        done = fedplug.federated_map(work, inputs)
    else:
        done = fedplug.federated_eval(fedplug.federated_computation(lambda: work(())), CLIENTS)
    reports = fedplug.federated_aggregate(done[0], zero, accumulate, merge, report)
    return tuple(reports), tuple(done[1])


@attrs.frozen(eq=False)
class Stage:
    """One call of a stage. Each input is a `PerClient`, or the member that all clients share."""

    inputs: tuple[Any, ...]
    work: Closure
    zero: Any
    accumulate: Closure
    merge: Closure
    count: int
    draws: Draws
    # The index, in the whole cohort, of its first client.
    first: int = 0
    # Whether its inputs may hold references that are still to be loaded.
    deferred: bool = False

    def for_clients(self, clients: range, columns: Sequence[Any]) -> "Stage":
        """Returns the stage over a run of its clients, whose own inputs are `columns`."""
        own = iter(columns)
        inputs = tuple(PerClient(next(own)) if isinstance(v, PerClient) else v for v in self.inputs)
        return attrs.evolve(
            self, inputs=inputs, count=len(clients), first=self.first + clients.start
        )

    @property
    def width(self) -> int:
        """The number of values that each client keeps."""
        return len(self.work.node.type_signature.children()[-1].children()[1].children())

    @property
    def per_client(self) -> tuple[bool, ...]:
        """For each input, whether it differs between clients."""
        return tuple(isinstance(value, PerClient) for value in self.inputs)

    @property
    def columns(self) -> tuple[Any, ...]:
        """The inputs that differ between clients."""
        return tuple(value.members for value in self.inputs if isinstance(value, PerClient))


@attrs.frozen
class StageTypes:
    """The types of a stage's inputs, running total and kept values, all without placement."""

    inputs: StructType
    total: Type
    kept: StructType

    @classmethod
    def of(cls, work: Any, accumulate: Any) -> "StageTypes":
        """Reads them off the types of two of its functions."""
        return cls(work.parameter, accumulate.result, work.result[1])


async def _run_stage(
    context: CallContext,
    inputs: tuple[Any, ...],
    work: Closure,
    zero: Any,
    accumulate: Closure,
    merge: Closure,
    report: Closure,
) -> Any:
    clients = context.clients
    strategy: Any = clients.strategy
    draws = current_draws().for_clients(work)
    stage = Stage(inputs, work, zero, accumulate, merge, clients.count, draws, 0, clients.deferred)
    total, kept = await strategy.run_stage(stage)
    return report(total), tuple(map(PerClient, kept))


async def _run_secure_fold(
    context: CallContext,
    value: Any,
    zero: Any,
    accumulate: Closure,
    merge: Closure,
    report: Closure,
) -> Any:
    """A secure sum shares no fold with other aggregates, so it is a stage of its own."""
    work = accumulate.executor.closure(_passing_on(context.parameter_type[0].member), {})
    result, _ = await _run_stage(context, (value,), work, zero, accumulate, merge, report)
    return result


@functools.lru_cache(maxsize=256)
def _passing_on(member: Type) -> ir.Node:
    """Returns the `work` whose update is its one input."""
    return ir.function(
        StructType([member]), lambda inputs: ir.Struct([ir.element(inputs, 0), ir.Struct([])])
    )


def stage_over_keys(fn: Closure, shared: Any, keys: Sequence[Any]) -> Stage:
    """Returns the stage with a client for each key, which keeps `fn(shared, key)`."""
    work, nothing = _keeping(fn.node)
    fold = fn.executor.closure(nothing, {})
    inputs, draws = (shared, PerClient(keys)), current_draws().for_clients(fn)
    return Stage(inputs, fn.executor.closure(work, fn.captured), (), fold, fold, len(keys), draws)


@functools.lru_cache(maxsize=256)
def _keeping(fn: ir.Node) -> tuple[ir.Node, ir.Node]:
    """Returns the `work` that keeps a function's result, and the fold of its empty updates."""
    empty, parameter = ir.Struct([]), fn.type_signature.children()[0]
    work = ir.function(parameter, lambda x: ir.Struct([empty, ir.Struct([ir.Call(fn, x)])]), fn)
    return work, ir.function(StructType([empty.type_signature] * 2), lambda _: empty)


for _strategy in ("compiled", "composing"):
    pack.implementation(federated_stage, _strategy, exact=True)(_run_stage)
    pack.implementation(SECURE_FOLD, _strategy, exact=True, simulation_only=True)(_run_secure_fold)

"""Says how a computation will run, without running it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from fedplug import ir
from fedplug.compiler.checks import check_registered, check_runnable
from fedplug.compiler.lowering import lower
from fedplug.executors import FederatingExecutor
from fedplug.ir.flow import Flow, summary
from fedplug.ir.printing import printable
from fedplug.registry import registry
from fedplug.runtime.calls import Optimized, optimize
from fedplug.runtime.deployments import current_strategy
from fedplug.runtime.foresight import Foresight, unknown
from fedplug.runtime.traffic import Transfer, portable, traffic
from fedplug.settings import current_settings
from fedplug.support.blocking import run_blocking
from fedplug.tracing.arguments import pack_arguments
from fedplug.tracing.computation import Computation, require_computation
from fedplug.types import FederatedType, Type, contains


@attrs.frozen
class Stage:
    """One call on the clients' own values: how its strategy will run it, and why."""

    operation: str
    mode: str
    reason: str


class Explanation(str):
    """The report as text, with its facts as attributes. The transfers are one client's."""

    # For each pass, in order, whether it changed the program.
    passes: Mapping[str, bool]
    stages: Sequence[Stage]
    received: Sequence[Transfer]
    sent: Sequence[Transfer]

    def __repr__(self) -> str:
        return str(self)


def explain(computation: Computation, /, *args: Any, **kwargs: Any) -> Explanation:
    """Reports the passes, stages and traffic of a call in the current deployment.

    Where a stage's mode depends on the data, the call's arguments settle it. No payload is run.
    """
    require_computation(computation, "explained")
    plugins, settings = registry(), current_settings()
    strategy, parameter = current_strategy(plugins), computation.type_signature.parameter
    executor = FederatingExecutor(strategy, settings.num_clients, plugins)
    node, passes = _prepared(computation.ir, executor, settings.passes)
    argument = parameter and unknown(parameter)
    if args or kwargs:
        embedding = executor.create_value(pack_arguments(parameter, args, kwargs), parameter)
        argument = run_blocking(embedding).internal_representation
    count = None
    with contextlib.suppress(ValueError):
        count = executor.clients.count
    stages = list(_stages(Flow(node), strategy, count, argument))
    received, sent = traffic(node, plugins)
    lines = [
        f"Type: {computation.type_signature}",
        f"Strategy: {plugins.strategy}",
        f"Clients: {'not known' if count is None else format(count, ',')}",
        f"Passes: {len(passes) or 'none'}",
        *(f"  {name}{'' if changed else ' (no change)'}" for name, changed in passes.items()),
        f"Stages: {len(stages) or 'none'}",
        *_stage_lines(stages),
        *_traffic_lines("receives", received),
        *_traffic_lines("sends", sent),
    ]
    report = Explanation("\n".join(map(printable, lines)))
    report.passes, report.stages, report.received, report.sent = passes, stages, received, sent
    return report


def _prepared(node: ir.Node, executor: FederatingExecutor, edits: tuple[str, ...]) -> Optimized:
    plugins, result = executor.plugins, Optimized(node, {})
    check_registered(node, plugins)
    if not isinstance(node, ir.Intrinsic):  # An executor holds a bare intrinsic as it is.
        result = optimize(plugins, edits, executor.simulation, node)
    check_runnable(result.node, plugins, executor.simulation)
    # What no pass has lowered is lowered as it is reached.
    return Optimized(lower(result.node), dict(result.passes))


def _stages(flow: Flow, strategy: Any, count: int | None, argument: Any) -> Iterator[Stage]:
    known = Foresight(flow, argument)
    for step in flow.steps.values():
        if isinstance(step, ir.Call) and _is_client_work(step):
            if hasattr(strategy, "explain"):
                yield Stage(summary(step), *strategy.explain(step, count, known))
            else:
                yield Stage(summary(step), "unknown", "the strategy has no `explain` method")


def _is_client_work(call: ir.Call) -> bool:
    """A value that all clients share is held once, and the strategy never sees work on it."""
    specs = (part.type_signature for part in ir.walk(portable(call.function, registry())))
    return any(contains(spec, _differs_between_clients) for spec in specs)


def _differs_between_clients(spec: Type) -> bool:
    return isinstance(spec, FederatedType) and not spec.all_equal


def _stage_lines(stages: Sequence[Stage]) -> Iterator[str]:
    for number, stage in enumerate(stages, 1):
        yield f"  {number}. {stage.operation}"
        yield f"     {stage.mode}: {stage.reason}"


def _traffic_lines(verb: str, transfers: Sequence[Transfer]) -> Iterator[str]:
    yield f"Each client {verb} {_size(transfers)}"
    for transfer in transfers:
        yield f"  {_size([transfer])}: {transfer.type}, in {transfer.operation}"


def _size(transfers: Sequence[Transfer]) -> str:
    total = sum(transfer.bytes for transfer in transfers)
    text = f"{total:,} {'byte' if total == 1 else 'bytes'}"
    if all(transfer.exact for transfer in transfers):
        return text
    return f"{text} and more, depending on the data" if total else "as many bytes as the data holds"

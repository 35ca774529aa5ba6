"""`federated_aggregate`, on which every other aggregation is built."""

from typing import Any

from fedplug import CLIENTS, SERVER, FederatedType, FunctionType, StructType, Type, Value, to_value
from fedplug.extend import CallContext, Closure, IntrinsicFunction
from fedplug_intrinsics.folding import operator_type, state_parameter, typed_fold
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.zipping import placed


def _aggregated(spec: StructType) -> Type:
    value, zero, accumulate, merge, report = spec
    if not isinstance(value, FederatedType) or value.placement is not CLIENTS:
        raise TypeError(f"Expected a value at CLIENTS, but got {value}.")
    state_parameter(accumulate)
    state = accumulate.children()[-1]
    state.check_assignable_from(zero, "`zero`")
    accumulate = operator_type(accumulate, state, value.member, "accumulate")
    merge = operator_type(merge, state, state, "merge")
    result = report.result if isinstance(report, FunctionType) else report
    FunctionType(state, result).check_assignable_from(report, "`report`")
    each = FederatedType(value.member, CLIENTS)
    operands = StructType([each, state, accumulate, merge, FunctionType(state, result)])
    return FunctionType(operands, FederatedType(result, SERVER))


async def _run(
    context: CallContext,
    value: Any,
    zero: Any,
    accumulate: Closure,
    merge: Closure,
    report: Closure,
) -> Any:
    """Folds the clients' values in shards, merges the shards, and reports on the result."""
    handle = await context.clients.handle(value, context.parameter_type[0].member, load=False)
    return report(await context.clients.fold(handle, zero, accumulate, merge))


_aggregate = primitive("federated_aggregate", _aggregated)(_run)
# It has a URI of its own so that no pass lets it share a fold with plain aggregates.
simulated_secure_aggregate = primitive(
    "simulated_secure_aggregate", _aggregated, simulation_only=True
)(_run)


def federated_aggregate(value: Any, zero: Any, accumulate: Any, merge: Any, report: Any) -> Value:
    """Folds the clients' values into one at the server.

    Each shard of clients is folded from `zero` by `accumulate`. Shards are combined in order by
    `merge`, of which `zero` must be the identity. The result is `report` of that.
    """
    return aggregate_with(_aggregate, value, zero, accumulate, merge, report)


def aggregate_with(
    intrinsic: IntrinsicFunction, value: Any, zero: Any, accumulate: Any, merge: Any, report: Any
) -> Value:
    """Gives the operands of an aggregation their types, and calls `intrinsic` on them."""
    value, spec = placed(value, f"`{intrinsic.uri}`")
    zero, accumulate = typed_fold(zero, accumulate, spec.member)
    state = accumulate.type_signature.children()[-1]
    merge = to_value(merge, parameter_type_hint=StructType([state, state]))
    return intrinsic(value, zero, accumulate, merge, to_value(report, parameter_type_hint=state))

"""Traces a Python function over placed values into a lambda."""

from typing import Any

from fedplug import ir
from fedplug.tracing.arguments import Body
from fedplug.tracing.computation import Computation
from fedplug.tracing.context import current_context, entering
from fedplug.tracing.decorating import decorate
from fedplug.tracing.values import Trace, Value, to_node


def federated_computation(*args: Any) -> Any:
    """Turns a function that calls intrinsics and other computations into a `Computation`.

    Use it as `@federated_computation(*types)` or `federated_computation(function, *types)`.
    With no types, the function is traced once for each type of argument.
    """
    return decorate(_trace_nested, *args)


def _trace_nested(body: Body) -> Computation:
    context = current_context()
    parent = context if isinstance(context, Trace) else None
    node = trace_lambda(body, parent)
    return Computation(node, owner=parent if node.free_variables else None)


def trace_lambda(body: Body, parent: Trace | None = None) -> ir.Lambda:
    """Runs `body` on a traced parameter, and returns what it did. It may use `parent`'s values."""
    trace = Trace(parent)
    name = parameter = None
    if body.parameter is not None:
        name = trace.names.fresh(f"{body.name.split(' ')[0].strip('<>_')}_arg")
        parameter = Value(ir.Reference(name, body.parameter), trace)
    with entering(trace):
        returned = body(parameter)
        if returned is None:
            raise TypeError(f"{body.name} returned None. A computation returns a value, or `()`.")
        result = to_node(returned, what=f"the result of {body.name}")
    return ir.Lambda(name, body.parameter, ir.let(trace.locals, result))

"""Intrinsics that call a function where a value is."""

from typing import Any

from fedplug import SERVER, FederatedType, Type, Value
from fedplug.extend import CallContext, Closure
from fedplug.types import contains
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.zipping import placed


@primitive("federated_map", "<(T -> U),{T}@CLIENTS> -> {U}@CLIENTS")
async def _map(context: CallContext, fn: Closure, value: Any) -> Any:
    """Calls a function on each client's value."""
    clients = context.clients
    return await clients.map(
        fn, await clients.handle(value, context.parameter_type[1].member, load=False)
    )


def _call_once(context: CallContext, fn: Closure, value: Any) -> Any:
    """Calls a function on the one value that a placement has."""
    return fn(value)


_apply = primitive("federated_apply", "<(T -> U),T@SERVER> -> U@SERVER")(_call_once)
_map_all_equal = primitive("federated_map_all_equal", "<(T -> U),T@CLIENTS> -> U@CLIENTS")(
    _call_once
)


def _parameter(fn: Any) -> Type | None:
    parameter: Type | None = getattr(getattr(fn, "type_signature", None), "parameter", None)
    if parameter is not None and contains(parameter, FederatedType):
        raise TypeError(
            f"A mapped function runs in one place, so it cannot take {parameter}. Call it directly."
        )
    return parameter


def federated_map(fn: Any, arg: Any) -> Value:
    """Calls `fn` on the server's value, or on each client's. A struct of values is zipped first."""
    value, spec = placed(arg, "`federated_map`", _parameter(fn))
    return (_apply if spec.placement is SERVER else _map)(fn, value)


def federated_apply(fn: Any, arg: Any) -> Value:
    """Calls `fn` on the server's value."""
    return _apply(fn, arg)


def federated_map_all_equal(fn: Any, arg: Any) -> Value:
    """Calls `fn` once on a value that all clients share, so that they share the result too."""
    return _map_all_equal(fn, arg)

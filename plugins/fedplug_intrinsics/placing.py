"""Intrinsics that give a value a placement.

A value at the server, or the same at every client, is held as its member, so placing is free.
"""

from typing import Any

from fedplug import CLIENTS, SERVER, Value
from fedplug.extend import CallContext, Closure
from fedplug.types import PlacementLiteral
from fedplug_intrinsics.primitives import primitive


def _unchanged(context: CallContext, value: Any) -> Any:
    """Gives a value a placement."""
    return value


_broadcast = primitive("federated_broadcast", "T@SERVER -> T@CLIENTS")(_unchanged)
_value_at_clients = primitive("federated_value_at_clients", "T -> T@CLIENTS")(_unchanged)
_value_at_server = primitive("federated_value_at_server", "T -> T@SERVER")(_unchanged)


@primitive("federated_eval_at_clients", "( -> T) -> {T}@CLIENTS")
async def _eval_at_clients(context: CallContext, fn: Closure) -> Any:
    """Calls a function once at each client."""
    return await context.clients.map(fn)


@primitive("federated_eval_at_server", "( -> T) -> T@SERVER")
def _eval_at_server(context: CallContext, fn: Closure) -> Any:
    """Calls a function at the server."""
    return fn()


@primitive("federated_collect", "{T}@CLIENTS -> T*@SERVER")
async def federated_collect(context: CallContext, value: Any) -> Any:
    """Brings every client's value to the server, in client order."""
    return await context.clients.gather(value, context.parameter_type.member)


def _is_server(placement: PlacementLiteral) -> bool:
    if placement is not SERVER and placement is not CLIENTS:
        raise TypeError(f"A placement is CLIENTS or SERVER, not {placement!r}.")
    return placement is SERVER


def federated_broadcast(value: Any) -> Value:
    """Sends a value from the server to every client."""
    return _broadcast(value)


def federated_value(value: Any, placement: PlacementLiteral) -> Value:
    """Places a value that has no placement."""
    return (_value_at_server if _is_server(placement) else _value_at_clients)(value)


def federated_eval(fn: Any, placement: PlacementLiteral) -> Value:
    """Calls a function of no parameter at the server, or once at each client."""
    return (_eval_at_server if _is_server(placement) else _eval_at_clients)(fn)

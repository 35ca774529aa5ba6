"""Intrinsics that give each client the parts of a server value that it asks for."""

import contextlib
from typing import Any

import numpy as np

from fedplug import CLIENTS, SERVER, FederatedType, TensorType, Type, Value, to_value
from fedplug.extend import AtClient, CallContext, Closure, Effect, IntrinsicFunction, current_draws
from fedplug.types import Signature, is_static
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.zipping import placed

_SIGNATURE = Signature.of("<{K}@CLIENTS,int32@SERVER,T@SERVER,(<T,int32> -> U)> -> {U*}@CLIENTS")
# With fewer distinct keys, a strategy's compiling would not be repaid.
_FEWEST_TO_TABULATE = 64


def _selected(spec: Type) -> Type:
    instance = _SIGNATURE.instantiate(spec)
    keys = spec.children()[0]
    any_length = FederatedType(TensorType(np.int32, [None]), CLIENTS)
    if not (any_length.is_assignable_from(keys) and is_static(keys.children()[0])):
        raise TypeError(
            f"Expected keys of type {{int32[N]}}@CLIENTS for a fixed N, but got {keys}."
        )
    return instance


async def _run(context: CallContext, keys: Any, max_key: Any, state: Any, fn: Closure) -> Any:
    """Gives each client `fn(state, key)` for each of its keys."""
    asked = await context.clients.gather(keys, context.parameter_type[0].member)
    # Many clients ask for the same keys, but none may share a random draw with another.
    pure = fn.effect is Effect.NONE
    known = await _tabulated(context.clients.strategy, asked, max_key, state, fn) if pure else {}

    def part(key: int) -> Any:
        if key in known:
            return known[key]
        if not 0 <= key <= max_key:
            raise ValueError(f"The key {key} is not from 0 to `max_key`, which is {max_key}.")
        found = fn(state, np.int32(key))
        return known.setdefault(key, found) if pure else found

    draws = current_draws().for_clients(fn)
    select = AtClient(lambda own_keys: list(map(part, own_keys.tolist())), draws)
    parts = [select(*indexed) for indexed in enumerate(asked)]
    return await context.clients.scatter(parts, context.result_type.member)


async def _tabulated(
    strategy: Any, asked: Any, max_key: Any, state: Any, fn: Closure
) -> dict[int, Any]:
    """Returns the parts that the strategy can work out all at once, by key."""
    keys = np.unique(np.asarray(asked, np.int32))
    keys = keys[(keys >= 0) & (keys <= max_key)]
    if hasattr(strategy, "tabulate") and len(keys) >= _FEWEST_TO_TABULATE:
        with contextlib.suppress(Exception):  # Going one by one will name the client at fault.
            return dict(zip(keys.tolist(), await strategy.tabulate(fn, state, keys), strict=True))
    return {}


_select = primitive("federated_select", _selected)(_run)
_secure_select = primitive("federated_secure_select", _selected, simulation_only=True)(_run)


def _call(intrinsic: IntrinsicFunction, keys: Any, max_key: Any, state: Any, fn: Any) -> Value:
    parameter = getattr(getattr(fn, "type_signature", None), "parameter", None)
    expected = next(iter(parameter.children()), None) if parameter else None
    state, spec = placed(state, f"`{intrinsic.uri}`", expected)
    max_key = to_value(max_key, FederatedType(np.int32, SERVER))
    return intrinsic(
        keys, max_key, state, to_value(fn, parameter_type_hint=(spec.member, np.int32))
    )


def federated_select(client_keys: Any, max_key: Any, server_val: Any, select_fn: Any) -> Value:
    """Gives each client the sequence of `select_fn(server_val, key)` for its keys, in order.

    The server sees the keys. One that is negative, or above `max_key`, is a ValueError.
    """
    return _call(_select, client_keys, max_key, server_val, select_fn)


def federated_secure_select(
    client_keys: Any, max_key: Any, server_val: Any, select_fn: Any
) -> Value:
    """Like `federated_select`, for deployments in which the server must not see the keys."""
    return _call(_secure_select, client_keys, max_key, server_val, select_fn)

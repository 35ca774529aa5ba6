"""The least and the greatest of the clients' values."""

from typing import Any

import numpy as np

from fedplug import TensorType, Value, federated_computation, values
from fedplug.extend import CallContext, IntrinsicFunction
from fedplug.types import dtype_kind, tensor_leaves
from fedplug_intrinsics.aggregation import federated_aggregate
from fedplug_intrinsics.generic import tensor_add
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.registration import pack


@pack.kernel("<T,T> -> T", elementwise=True, T="real")
def tensor_minimum(xp: Any, left: Any, right: Any) -> Any:
    """The lesser of two unplaced values, element by element."""
    return xp.minimum(left, right)


@pack.kernel("<T,T> -> T", elementwise=True, T="real")
def tensor_maximum(xp: Any, left: Any, right: Any) -> Any:
    """The greater of two unplaced values, element by element."""
    return xp.maximum(left, right)


@primitive("of_some_clients", "<T,int64> -> T")
def _of_some_clients(context: CallContext, value: Any, count: Any) -> Any:
    """Passes on an extreme, or raises if it was taken over no clients."""
    if count == 0:
        raise ValueError("The minimum or maximum is undefined: there are no clients.")
    return value


def _limit(spec: TensorType, highest: bool) -> Any:
    if dtype_kind(spec.dtype) == "i":
        limit: Any = np.iinfo(spec.dtype).max if highest else np.iinfo(spec.dtype).min
    else:
        limit = np.inf if highest else -np.inf
    return np.broadcast_to(np.full((), limit, spec.dtype), [n or 0 for n in spec.shape or ()])


def _extreme(value: Value, choose: IntrinsicFunction, start_highest: bool) -> Value:
    [spec] = value.type_signature.children()
    limits = values.unflatten([_limit(leaf, start_highest) for leaf in tensor_leaves(spec)], spec)

    def merge(first: Value, second: Any) -> Any:
        return choose(first[0], second[0]), tensor_add(first[1], second[1])

    return federated_aggregate(
        value,
        (limits, np.int64(0)),
        federated_computation(lambda state, member: merge(state, (member, np.int64(1)))),
        federated_computation(merge),
        _of_some_clients,
    )


@pack.intrinsic("{T}@CLIENTS -> T@SERVER", T="real, known shape")
def federated_min(value: Value) -> Value:
    """The least of the clients' values, element by element. With no clients, a ValueError."""
    return _extreme(value, tensor_minimum, start_highest=True)


@pack.intrinsic("{T}@CLIENTS -> T@SERVER", T="real, known shape")
def federated_max(value: Value) -> Value:
    """The greatest of the clients' values, element by element. With no clients, a ValueError."""
    return _extreme(value, tensor_maximum, start_highest=False)

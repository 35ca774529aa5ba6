"""Sums of integers whose terms the server must not see.

These definitions check each range and give the exact result, with no cryptography. So they run only
on simulations, and any other strategy needs its own implementations.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fedplug import StructType, TensorType, Type, Value, federated_computation, to_value
from fedplug.extend import IntrinsicFunction, coerce
from fedplug.types import Signature, map_tensors
from fedplug_intrinsics import wide
from fedplug_intrinsics.aggregation import aggregate_with, simulated_secure_aggregate
from fedplug_intrinsics.generic import generic_zero
from fedplug_intrinsics.registration import pack
from fedplug_intrinsics.zipping import placed

_MOST_BITS = 62
_SIGNATURE = Signature.of("<{V}@CLIENTS,M> -> V@SERVER", V="integer, known shape", M="integer")


def _summed(spec: StructType) -> Type:
    instance = _SIGNATURE.instantiate(spec)
    if not _bounds(spec[1], instance.result.children()[0]):
        raise TypeError(
            f"Expected one integer, or one for each tensor of {spec[0]}, but got {spec[1]}."
        )
    return instance


def _bounds(bound: Type, value: Type) -> bool:
    if isinstance(bound, TensorType):
        return bound.shape == ()
    assert isinstance(bound, StructType)
    return (
        isinstance(value, StructType)
        and len(bound) == len(value)
        and (not any(bound.names) or bound.names == value.names)
        and all(map(_bounds, bound, value))
    )


def _as_int64(spec: Type) -> Type:
    return map_tensors(lambda tensor: TensorType(np.int64, tensor.shape), spec)


# The kernels below raise, so they run on NumPy alone. A secure fold never joins other work.
@pack.kernel(wide.like_first, elementwise=True)
def secure_in_range(xp: Any, value: Any, most: Any) -> Any:
    """Passes on a value, or raises if it is not from 0 to `most`."""
    if xp.any(outside := (value < 0) | (value > most)):
        value, most = (xp.broadcast_to(x, outside.shape)[outside][0] for x in (value, most))
        raise ValueError(f"A secure sum takes inputs from 0 to {most}, but one is {value}.")
    return value


@pack.kernel(_as_int64)
def secure_largest_input(xp: Any, bitwidth: Any) -> Any:
    """The largest number that has so many bits."""
    if not 1 <= int(bitwidth) <= _MOST_BITS:
        raise ValueError(f"A secure sum's bitwidth is from 1 to {_MOST_BITS}, not {bitwidth}.")
    return 2 ** int(bitwidth) - 1


@pack.kernel(wide.like_first, elementwise=True)
def secure_add_modulo(xp: Any, total: Any, term: Any, modulus: Any) -> Any:
    """Adds a term to a total, modulo a number."""
    dtype = total.dtype
    for extreme in (int(modulus.min()), int(modulus.max())):
        if not 0 < extreme <= np.iinfo(dtype).max + 1:
            raise ValueError(f"{extreme} cannot be the modulus of a sum of {dtype}.")
    exact = object if dtype.itemsize == 8 else xp.int64
    total, term, modulus = (xp.asarray(x).astype(exact) for x in (total, term, modulus))
    return xp.asarray((total + term) % modulus, dtype)


def _secure_fold(value: Value, total: Type, *functions: Callable[..., Any]) -> Value:
    operators = map(federated_computation, functions)
    return aggregate_with(simulated_secure_aggregate, value, generic_zero(total), *operators)


@pack.intrinsic(_summed, name="federated_secure_sum")
def _sum(value: Value, max_input: Value) -> Value:
    """Adds up integers from 0 to `max_input`."""
    [spec] = value.type_signature.children()
    return _secure_fold(
        value,
        wide.total_type(spec),
        lambda total, member: wide.add(total, secure_in_range(member, max_input)),
        lambda first, second: wide.wide_add(first, second),
        lambda total: wide.narrowed(total, spec),
    )


@pack.intrinsic(_summed, name="federated_secure_sum_bitwidth")
def _sum_bitwidth(value: Value, bitwidth: Value) -> Value:
    """Adds up integers of at most `bitwidth` bits."""
    return _sum(value, secure_largest_input(bitwidth))


@pack.intrinsic(_summed, name="federated_secure_modular_sum")
def _modular_sum(value: Value, modulus: Value) -> Value:
    """Adds up integers modulo `modulus`."""

    def add(total: Value, term: Value) -> Value:
        return secure_add_modulo(total, term, modulus)

    [spec] = value.type_signature.children()
    return _secure_fold(value, spec, add, add, lambda total: total)


def _call(intrinsic: IntrinsicFunction, value: Any, bound: Any) -> Value:
    value, spec = placed(value, f"`{intrinsic.uri}`")
    bound = to_value(bound)
    if isinstance(bound.type_signature, StructType) and isinstance(spec.member, StructType):
        # Named bounds go with the tensors of the same names, in any order.
        bound = coerce(bound, spec.member)
    return intrinsic(value, bound)


def federated_secure_sum(value: Any, max_input: Any) -> Value:
    """Adds up the clients' integers. One that is not from 0 to `max_input` is a ValueError."""
    return _call(_sum, value, max_input)


def federated_secure_sum_bitwidth(value: Any, bitwidth: Any) -> Value:
    """Adds up the clients' integers, each from 0 to `2**bitwidth - 1`. The total may be larger."""
    return _call(_sum_bitwidth, value, bitwidth)


def federated_secure_modular_sum(value: Any, modulus: Any) -> Value:
    """Adds up the clients' integers, modulo `modulus`."""
    return _call(_modular_sum, value, modulus)

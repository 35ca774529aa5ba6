"""Running totals that are wider than their terms, so that they neither drift nor wrap.

Floats add up as float64 and small integers as int64. A 64-bit integer is split into two halves,
each with an int64 total, which is exact for 2**31 terms. A float64 has a second total, scaled down,
for its huge terms.
"""

from typing import Any

import numpy as np

from fedplug import StructType, TensorType, Type, Value, values
from fedplug.extend import CallContext
from fedplug.types import dtype_kind, dtype_name, tensor_leaves
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.registration import pack

_WIDE = {"i": np.int64, "f": np.float64, "c": np.complex128}
_HALF = 32
_HUGE, _SCALE = 2.0**900, 2.0**128


def _needs_halves(spec: TensorType) -> bool:
    return dtype_kind(spec.dtype) in "if" and spec.dtype.itemsize == 8


def total_type(spec: Type) -> StructType:
    """Returns the type of a running total of values of type `spec`."""
    totals = []
    for leaf in tensor_leaves(spec):
        wide = TensorType(_WIDE[dtype_kind(leaf.dtype)], leaf.shape)
        totals.append(StructType([wide, wide]) if _needs_halves(leaf) else wide)
    return StructType(totals)


def terms(value: Value) -> tuple[Value, ...]:
    """Returns `value` in the structure of its running total."""
    spec = value.type_signature
    pairs = zip(values.flatten(value, spec), tensor_leaves(spec), strict=True)
    return tuple(
        wide_split(leaf) if _needs_halves(leaf_type) else leaf for leaf, leaf_type in pairs
    )


def add(total: Value, value: Value) -> Value:
    """Returns a running total with `value` added."""
    return wide_add(total, terms(value))


@np.errstate(all="ignore")
def total_of(rows: Any, spec: Type) -> tuple[Any, ...]:
    """Returns the running total of represented values, in one NumPy call for each tensor."""
    stacks, totals = values.flatten(values.stack(rows, spec), spec), []
    for stack, leaf in zip(stacks, tensor_leaves(spec), strict=True):
        if _needs_halves(leaf):
            totals.append(tuple(half.sum(0) for half in _split(np, stack)))
        else:
            totals.append(stack.sum(0, _WIDE[dtype_kind(leaf.dtype)]))
    return tuple(totals)


def narrowed(total: Value, spec: Type) -> Any:
    """Returns a running total as a value of type `spec`."""
    results = []
    for part, leaf in zip(total, tensor_leaves(spec), strict=True):
        if dtype_kind(leaf.dtype) == "i":
            results.append(_narrow_integers(part, np.zeros((), leaf.dtype)))
        elif _needs_halves(leaf):
            results.append(wide_add_weighted(part[1], part[0], np.float64(_SCALE)))
        else:
            results.append(wide_narrow_floats(part, np.zeros((), leaf.dtype)))
    return values.unflatten(results, spec)


def like_first(spec: StructType) -> Type:
    """The signature of a kernel whose result has the type of its first operand."""
    return spec[0]


def _as(xp: Any, value: Any, dtype: Any) -> Any:
    """Casts, with no copy of what has the dtype already."""
    return value if value.dtype == dtype else xp.astype(value, dtype)


def _halves(spec: TensorType) -> Type:
    return total_type(spec)[0]


def _like_second(spec: StructType) -> Type:
    return TensorType(tensor_leaves(spec[1])[0].dtype, tensor_leaves(spec[0])[0].shape)


@pack.kernel(_halves, elementwise=True)
def wide_split(xp: Any, value: Any) -> Any:
    """Splits 64-bit numbers into a high and a low part."""
    return _split(xp, value)


def _split(xp: Any, value: Any) -> Any:
    if xp.isdtype(value.dtype, "real floating"):
        huge, zero = xp.abs(value) > _HUGE, xp.zeros_like(value)
        return xp.where(huge, value / _SCALE, zero), xp.where(huge, zero, value)
    halves = xp.bitwise_right_shift(value, _HALF), xp.bitwise_and(value, 2**_HALF - 1)
    return tuple(_as(xp, half, np.int64) for half in halves)


@pack.kernel(like_first, elementwise=True)
def wide_add(xp: Any, total: Any, term: Any) -> Any:
    """Adds a term to a running total."""
    return total + _as(xp, term, total.dtype)


@pack.kernel(like_first, elementwise=True)
def wide_add_weighted(xp: Any, total: Any, term: Any, weight: Any) -> Any:
    """Adds a weighted term to a running total."""
    return total + _as(xp, term, total.dtype) * _as(xp, weight, total.dtype)


@pack.kernel(like_first, elementwise=True)
def wide_divide(xp: Any, total: Any, weight: Any) -> Any:
    """Divides a running total by a weight."""
    return total / _as(xp, weight, total.dtype)


@pack.kernel(_like_second, elementwise=True)
def wide_narrow_floats(xp: Any, total: Any, like: Any) -> Any:
    """Rounds a running total to the dtype of `like`."""
    return xp.astype(total, like.dtype)


@primitive("wide_narrow_integers", _like_second, traceable=True)
def _narrow_integers(context: CallContext, total: Any, like: Any) -> Any:
    """Gives a running total the dtype of `like`, or raises if it does not fit."""
    engine, spec = context.engine, context.result_type
    xp, (least, most) = engine.xp, _limits(spec.dtype)
    if isinstance(total, tuple):
        carry, low = _split(xp, xp.asarray(total[1]))
        top, least, most = xp.asarray(total[0]) + carry, least >> _HALF, most >> _HALF
        narrow = xp.astype(xp.bitwise_or(xp.bitwise_left_shift(top, _HALF), low), spec.dtype)
    else:
        top = xp.asarray(total)
        narrow = xp.astype(top, spec.dtype)
    engine.require(xp.all((top >= least) & (top <= most)), lambda: _overflow(total, spec.dtype))
    return engine.conform(narrow, spec)


def _limits(dtype: Any) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return limits.min, limits.max


def _overflow(total: Any, dtype: Any) -> OverflowError:
    if isinstance(total, tuple):
        high, low = (np.asarray(half).astype(object) for half in total)
        total = high * 2**_HALF + low
    total = np.asarray(total)
    extreme = total.min() if total.min() < _limits(dtype)[0] else total.max()
    return OverflowError(
        f"The sum {extreme} does not fit in {dtype_name(dtype)}. "
        "Cast the values to a wider dtype before summing them."
    )

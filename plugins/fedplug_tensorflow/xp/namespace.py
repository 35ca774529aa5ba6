"""`xp` for TensorFlow: the array API standard's names, over symbolic tensors.

Most are those of TensorFlow's NumPy layer. A kernel that uses one which is missing, or fails to
trace, is run on NumPy instead.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from fedplug_tensorflow.xp.arrays import BINARY, as_tensor, invert, on_arrays, promoted


def _extreme(reduce: Callable[..., Any]) -> Callable[..., Any]:
    """TensorFlow's reductions may pass over a NaN."""

    def extreme(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        found = reduce(x, axis, keepdims=keepdims)
        if not x.dtype.is_floating:
            return found
        missing = tf.reduce_any(tf.math.is_nan(x), axis, keepdims)
        return tf.where(missing, as_tensor(np.nan, x.dtype), found)

    return extreme


def _position(search: Callable[..., Any]) -> Callable[..., Any]:
    def position(x: Any, axis: Any = None) -> Any:
        x, axis = (tf.reshape(x, [-1]), 0) if axis is None else (x, axis)
        missing = tf.not_equal(x, x)
        first_missing = tf.argmax(tf.cast(missing, tf.int32), axis)
        return tf.where(tf.reduce_any(missing, axis), first_missing, search(x, axis))

    return position


def _mean(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    if x.dtype.size > 2 or not x.dtype.is_floating:
        return tnp.mean(x, axis, keepdims=keepdims)
    return tf.cast(tf.reduce_mean(tf.cast(x, tf.float32), axis, keepdims), x.dtype)


def _take(x: Any, indices: Any, axis: Any = None) -> Any:
    x, axis = (tf.reshape(x, [-1]), 0) if axis is None else (x, axis % x.shape.rank)
    indices = as_tensor(indices, tf.int32)
    return tf.gather(x, tf.where(indices < 0, indices + tf.shape(x)[axis], indices), axis=axis)


def _where(condition: Any, left: Any, right: Any) -> Any:
    return tf.where(as_tensor(condition, tf.bool), *promoted(np.maximum, left, right))


def _argsort(x: Any, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Any:
    def order(keys: Any) -> Any:
        return tf.argsort(keys, axis, "DESCENDING" if descending else "ASCENDING", stable=True)

    if not x.dtype.is_floating:
        return tf.cast(order(x), tf.int64)
    # TensorFlow leaves the place of NaN open, and NumPy sorts it above infinity.
    missing = tf.math.is_nan(x)
    by_value = order(tf.where(missing, tf.zeros_like(x), x))
    by_missing = order(tnp.take_along_axis(tf.cast(missing, tf.int32), by_value, axis))
    return tf.cast(tnp.take_along_axis(by_value, by_missing, axis), tf.int64)


def _sort(x: Any, axis: int = -1, **options: bool) -> Any:
    return tnp.take_along_axis(x, _argsort(x, axis, **options), axis)


def _var(x: Any, axis: Any = None, *, correction: float = 0, keepdims: bool = False) -> Any:
    spread = tnp.var(x, axis, keepdims=keepdims)
    count = tf.cast(tf.size(x) // tf.maximum(1, tf.size(spread)), spread.dtype)
    return spread * (count / (count - correction)) if correction else spread


def _cumulative(function: Callable[..., Any], initial: int) -> Callable[..., Any]:
    def scan(x: Any, *, axis: int = 0, dtype: Any = None, include_initial: bool = False) -> Any:
        result = function(x, axis, dtype)
        padding = [[int(i == axis % x.shape.rank), 0] for i in range(x.shape.rank)]
        return tf.pad(result, padding, constant_values=initial) if include_initial else result

    return scan


def _clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else BINARY["maximum"](x, min)
    return x if max is None else BINARY["minimum"](x, max)


def _signbit(x: Any) -> Any:
    return tf.bitcast(x, {2: tf.int16, 4: tf.int32, 8: tf.int64}[x.dtype.size]) < 0


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: x if x.dtype.is_integer else function(x)


def _hypot(x: Any, y: Any) -> Any:
    return tf.abs(tf.complex(x, as_tensor(y, x.dtype) + tf.zeros_like(x)))


_INVERSES = ("cos", "cosh", "sin", "sinh", "tan", "tanh")
_OWN: dict[str, Any] = {
    **{f"a{name}": getattr(tnp, f"arc{name}") for name in _INVERSES},
    "argsort": _argsort,
    "asarray": as_tensor,
    "astype": as_tensor,
    "ceil": _rounding(tf.math.ceil),
    "clip": _clip,
    "concat": tnp.concatenate,
    "copysign": lambda x, y: tf.where(_signbit(as_tensor(y, x.dtype)), -tf.abs(x), tf.abs(x)),
    "cumulative_prod": _cumulative(tnp.cumprod, 1),
    "cumulative_sum": _cumulative(tnp.cumsum, 0),
    "floor": _rounding(tf.floor),
    "hypot": _hypot,
    "isinf": lambda x: tf.math.is_inf(x) if x.dtype.is_floating else tf.not_equal(x, x),
    "isnan": lambda x: tf.not_equal(x, x),
    "matrix_transpose": tf.linalg.matrix_transpose,
    "permute_dims": tf.transpose,
    "reshape": tf.reshape,
    "round": tf.round,
    "signbit": _signbit,
    "sort": _sort,
    "std": lambda *args, **options: tf.sqrt(_var(*args, **options)),
    "trunc": _rounding(lambda x: tf.where(x < 0, tf.math.ceil(x), tf.floor(x))),
    "unstack": functools.partial(tf.unstack, num=None),
    "var": _var,
    "argmax": _position(tf.argmax),
    "argmin": _position(tf.argmin),
    "bitwise_invert": invert,
    "max": _extreme(tf.reduce_max),
    "mean": _mean,
    "min": _extreme(tf.reduce_min),
    "take": _take,
    "where": _where,
    **BINARY,
}
# An array's dtype is NumPy's, so these need nothing of TensorFlow.
_NUMPY = frozenset(["bool", "e", "finfo", "iinfo", "inf", "isdtype", "nan", "newaxis", "pi"])


class Namespace:
    def __getattr__(self, name: str) -> Any:
        if name in _NUMPY:
            return getattr(np, name)
        found = _OWN[name] if name in _OWN else getattr(tnp, name)
        return on_arrays(found) if inspect.isroutine(found) or name in _OWN else found

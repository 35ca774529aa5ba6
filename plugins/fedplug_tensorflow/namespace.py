"""`xp` for TensorFlow: the array API standard's names, over symbolic tensors.

Most are those of TensorFlow's NumPy layer. A kernel that uses one which is missing, or fails to
trace, is run on NumPy instead.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from fedplug import TensorType
from fedplug_tensorflow.specs import to_tensor


def _asarray(value: Any, dtype: Any = None) -> Any:
    if not tf.is_tensor(value):
        array = np.asarray(value, dtype and _numpy(dtype))
        value = to_tensor(array, TensorType(array.dtype))
    return value if dtype is None else tf.cast(value, dtype)


def _numpy(dtype: Any) -> Any:
    return tf.as_dtype(
        getattr(dtype, "dtype", dtype) if tf.is_tensor(dtype) else dtype
    ).as_numpy_dtype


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
    x = x if min is None else tnp.maximum(x, min)
    return x if max is None else tnp.minimum(x, max)


def _signbit(x: Any) -> Any:
    return tf.bitcast(x, {2: tf.int16, 4: tf.int32, 8: tf.int64}[x.dtype.size]) < 0


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: x if x.dtype.is_integer else function(x)


def _hypot(x: Any, y: Any) -> Any:
    return tf.abs(tf.complex(x, _asarray(y, x.dtype) + tf.zeros_like(x)))


_INVERSES = ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")
_OWN: dict[str, Any] = {
    **{f"a{name}": getattr(tnp, f"arc{name}") for name in _INVERSES},
    "argsort": _argsort,
    "asarray": _asarray,
    "astype": _asarray,
    "bitwise_invert": tnp.bitwise_not,
    "bitwise_left_shift": tf.bitwise.left_shift,
    "bitwise_right_shift": tf.bitwise.right_shift,
    "bool": tf.bool,
    "ceil": _rounding(tf.math.ceil),
    "clip": _clip,
    "concat": tnp.concatenate,
    "copysign": lambda x, y: tf.where(_signbit(_asarray(y, x.dtype)), -tf.abs(x), tf.abs(x)),
    "cumulative_prod": _cumulative(tnp.cumprod, 1),
    "cumulative_sum": _cumulative(tnp.cumsum, 0),
    "finfo": lambda dtype: np.finfo(_numpy(dtype)),
    "floor": _rounding(tf.floor),
    "hypot": _hypot,
    "iinfo": lambda dtype: np.iinfo(_numpy(dtype)),
    "isdtype": lambda dtype, kind: np.isdtype(_numpy(dtype), kind),
    "isinf": lambda x: tf.math.is_inf(x) if x.dtype.is_floating else tf.not_equal(x, x),
    "isnan": lambda x: tf.not_equal(x, x),
    "matrix_transpose": tf.linalg.matrix_transpose,
    "permute_dims": tf.transpose,
    "pow": tnp.power,
    "reshape": tf.reshape,
    "round": tf.round,
    "signbit": _signbit,
    "sort": _sort,
    "std": lambda *args, **options: tf.sqrt(_var(*args, **options)),
    "trunc": _rounding(lambda x: tf.where(x < 0, tf.math.ceil(x), tf.floor(x))),
    "unstack": functools.partial(tf.unstack, num=None),
    "var": _var,
    # TensorFlow's NumPy layer would turn a uint64 and a Python integer into floats.
    **{f"bitwise_{name}": getattr(tf.bitwise, f"bitwise_{name}") for name in ("and", "or", "xor")},
}


class Namespace:
    def __getattr__(self, name: str) -> Any:
        return _OWN[name] if name in _OWN else getattr(tnp, name)

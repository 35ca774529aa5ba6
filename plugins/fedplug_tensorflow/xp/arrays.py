"""Tensors as kernels see them: with NumPy's operators and its rules for mixing dtypes.

TensorFlow's own operators refuse most mixtures, and get some wrong: `x * (x > 0)` is a boolean.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fedplug import TensorType
from fedplug_tensorflow.specs import to_tensor


def as_tensor(value: Any, dtype: Any = None) -> Any:
    """Returns anything that a kernel may hold as a tensor."""
    if isinstance(value, Array):
        value = value.tensor
    elif not tf.is_tensor(value):
        array = np.asarray(value, dtype and tf.as_dtype(dtype).as_numpy_dtype)
        value = to_tensor(array, TensorType(array.dtype))
    return value if dtype is None else tf.cast(value, dtype)


def promoted(ufunc: np.ufunc, *operands: Any) -> list[Any]:
    """Returns the operands in the dtypes that NumPy's `ufunc` would compute in."""
    dtypes = [
        type(x) if type(x) in (int, float, complex) else np.dtype(as_tensor(x).dtype.as_numpy_dtype)
        for x in operands
    ]
    return list(map(as_tensor, operands, ufunc.resolve_dtypes((*dtypes, None))))


def _either(numeric: Callable[..., Any], logical: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: (logical if xs[0].dtype == tf.bool else numeric)(*xs)


def _binary(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda left, right: function(*promoted(getattr(np, name), left, right))


BINARY = {
    name: _binary(name, function)
    for name, function in {
        "add": _either(tf.add, tf.logical_or),
        "atan2": tf.atan2,
        "bitwise_and": _either(tf.bitwise.bitwise_and, tf.logical_and),
        "bitwise_left_shift": tf.bitwise.left_shift,
        "bitwise_or": _either(tf.bitwise.bitwise_or, tf.logical_or),
        "bitwise_right_shift": tf.bitwise.right_shift,
        "bitwise_xor": _either(tf.bitwise.bitwise_xor, tf.not_equal),
        "divide": tf.realdiv,
        "equal": tf.equal,
        "floor_divide": tf.math.floordiv,
        "greater": tf.greater,
        "greater_equal": tf.greater_equal,
        "less": tf.less,
        "less_equal": tf.less_equal,
        "matmul": tf.experimental.numpy.matmul,
        "maximum": _either(tf.maximum, tf.logical_or),
        "minimum": _either(tf.minimum, tf.logical_and),
        "multiply": _either(tf.multiply, tf.logical_and),
        "not_equal": tf.not_equal,
        "pow": tf.pow,
        "remainder": tf.math.floormod,
        "subtract": tf.subtract,
    }.items()
}
invert = _either(tf.bitwise.invert, tf.logical_not)


def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function of tensors take and give `Array`s."""

    def wrapper(*args: Any, **options: Any) -> Any:
        args, options = tf.nest.map_structure(_unwrapped, (args, options))
        return tf.nest.map_structure(_wrapped, function(*args, **options))

    return wrapper


def _unwrapped(value: Any) -> Any:
    return value.tensor if isinstance(value, Array) else value


def _wrapped(value: Any) -> Any:
    return Array(value) if tf.is_tensor(value) else value


class Array:
    """A symbolic tensor. A size that is unknown reads as None."""

    __array_ufunc__ = None  # Makes NumPy leave `array + Array` to `__radd__`.

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.dtype = np.dtype(tensor.dtype.as_numpy_dtype)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Any:
        return self.tensor

    @property
    def shape(self) -> tuple[int | None, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return self.tensor.shape.num_elements()

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Any:
        return map(Array, tf.unstack(self.tensor))

    def __bool__(self) -> bool:
        raise TypeError("A kernel branches on its data.")

    def __getitem__(self, key: Any) -> "Array":
        return Array(self.tensor[key.tensor if isinstance(key, Array) else key])

    __abs__ = on_arrays(tf.abs)
    __invert__ = on_arrays(invert)
    __neg__ = on_arrays(tf.negative)
    __pos__ = on_arrays(tf.identity)
    T = property(on_arrays(tf.transpose))


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda right, left: function(left, right)


_COMPARISONS = "eq:equal ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal"
_ARITHMETIC = """
    add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder pow:pow
    matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:bitwise_left_shift
    rshift:bitwise_right_shift
"""
for _pair in f"{_COMPARISONS} {_ARITHMETIC}".split():
    _operator, _name = _pair.split(":")
    setattr(Array, f"__{_operator}__", on_arrays(BINARY[_name]))
    if _pair in _ARITHMETIC:
        setattr(Array, f"__r{_operator}__", _reflected(on_arrays(BINARY[_name])))

"""Turns Python values into arrays of a given type, and never changes what they mean."""

from typing import Any, TypeAlias

import numpy as np

from fedplug.types.core import TensorType
from fedplug.types.dtypes import STRING, DType, dtype_kind, dtype_name
from fedplug.types.shapes import shape_fits

Array: TypeAlias = np.ndarray[Any, Any]

# For each kind of dtype, the kinds that convert to it.
_CONVERTIBLE = {"b": {"b"}, "i": {"b", "i"}, "f": {"b", "i", "f"}, "c": {"b", "i", "f", "c"}}
# Likewise, the classes of the objects that convert to it.
_OBJECTS = {"i": (int, np.integer), **dict.fromkeys("fc", (int, np.integer, float, np.floating))}


def converts(source: DType, target: DType) -> bool:
    """Tells whether numbers of one dtype keep their meaning in another, if they are in range."""
    return dtype_kind(source) in _CONVERTIBLE.get(dtype_kind(target), ())


def to_array(value: Any, spec: TensorType) -> Array:
    """Returns `value` as an array of type `spec`. The TypeError's text is only the reason."""
    if type(value) is np.ndarray and value.dtype == spec.dtype != STRING:
        array = value
    elif isinstance(value, np.ma.MaskedArray) and np.ma.getmaskarray(value).any():
        raise TypeError("it has masked entries; fill them first")
    else:
        try:
            array = _strings(value) if spec.dtype == STRING else _numbers(value, spec.dtype)
        except UnicodeError:
            raise TypeError("its text cannot be encoded as UTF-8") from None
        except OverflowError:
            raise TypeError(f"it is out of range for {dtype_name(spec.dtype)}") from None
        except ValueError:
            raise TypeError("its rows differ in length") from None
    if not shape_fits(array.shape, spec.shape):
        raise TypeError(f"its shape is {list(array.shape)}")
    return array


def _strings(value: Any) -> Array:
    # NumPy would read its own scalars as fixed-width strings, and drop their trailing NULs.
    array = np.asarray(bytes(value) if isinstance(value, np.bytes_) else value, object)
    if not all(isinstance(item, str | bytes) for item in array.flat):
        raise TypeError("it holds something other than text or bytes")
    items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
    return np.array(items, object).reshape(array.shape)


def _numbers(value: Any, dtype: DType) -> Array:
    array = np.asarray(value)
    if array.dtype == dtype or array.size == 0:
        return array.astype(dtype, copy=False)
    if not converts(array.dtype, dtype):
        # NumPy reads a list of integers as floats or objects when some need all 64 bits.
        array = np.asarray(value, object) if isinstance(value, int | list | tuple) else array
        kinds = _OBJECTS.get(dtype_kind(dtype), ())
        if array.dtype != object or not all(isinstance(item, kinds) for item in array.flat):
            raise TypeError(f"its elements cannot be converted to {dtype_name(dtype)} exactly")
        if dtype_kind(dtype) != "i":
            array = array.astype(np.float64)
    if dtype_kind(dtype) == "i":
        limits = np.iinfo(dtype)
        for extreme in (int(array.min()), int(array.max())):
            if not limits.min <= extreme <= limits.max:
                raise TypeError(f"{extreme} is out of range for {dtype_name(dtype)}")
        return array.astype(dtype)
    with np.errstate(over="ignore"):
        converted = array.astype(dtype)
    infinite = np.isinf(converted)
    if np.count_nonzero(infinite) and (overflowed := infinite & np.isfinite(array)).any():
        raise TypeError(f"{array[overflowed][0]} is out of range for {dtype_name(dtype)}")
    return converted


def infer_tensor_type(value: Any) -> TensorType:
    """Returns the type of an array or a scalar. Python numbers take 32 bits if they fit."""
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return TensorType(STRING if array.dtype == object else array.dtype, array.shape)
    if isinstance(value, bool | str | bytes | float | complex):
        return TensorType(type(value))
    if isinstance(value, int):
        return TensorType(np.int32 if -(2**31) <= value < 2**31 else np.int64)
    if callable(value):
        raise TypeError(
            f"{value!r:.80} is not a value. To pass a function, make it a computation first."
        )
    raise TypeError(
        f"{value!r:.80} is not a value: give a number, a string, an array, or a container of them."
    )

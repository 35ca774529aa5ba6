"""The element types of tensors, as NumPy dtypes."""

import functools
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

STRING: DType = np.dtype(np.str_)

_KINDS = {
    "bool": "b",
    **dict.fromkeys(["int8", "int16", "int32", "int64"], "i"),
    **dict.fromkeys(["uint8", "uint16", "uint32", "uint64"], "i"),
    **dict.fromkeys(["float16", "bfloat16", "float32", "float64"], "f"),
    **dict.fromkeys(["complex64", "complex128"], "c"),
    "string": "s",
}
DTYPE_NAMES = tuple(_KINDS)

# The families that a signature may ask for.
FAMILIES = {"integer": "i", "floating": "f", "real": "if", "inexact": "fc", "numeric": "ifc"}


def named_dtype(name: str) -> DType:
    """Returns the dtype that prints as `name`."""
    if name == "bfloat16":
        # Imported late: it is slow to load, and few programs need it.
        import ml_dtypes

        name = ml_dtypes.bfloat16.__name__
    return STRING if name == "string" else np.dtype(name)


@functools.cache
def dtype_name(dtype: DType) -> str:
    """Returns the name of `dtype` in the type notation."""
    return "string" if dtype.kind in "OSUT" else dtype.name


def dtype_kind(dtype: DType) -> str:
    """Returns "b", "i", "f", "c" or "s", or "" for a dtype that no tensor may have."""
    return _KINDS.get(dtype_name(dtype), "")


def to_dtype(spec: Any) -> DType:
    """Returns the dtype for a NumPy, TensorFlow or JAX dtype, a Python scalar class, or a name."""
    spec = getattr(spec, "as_numpy_dtype", spec)
    if isinstance(spec, str) and spec in _KINDS:
        return named_dtype(spec)
    if isinstance(spec, type):
        # JAX's scalar classes hold a dtype. NumPy's hold a descriptor by that name.
        held = getattr(spec, "dtype", None)
        spec = (
            held
            if isinstance(held, np.dtype)
            else {int: np.int32, float: np.float32}.get(spec, spec)
        )
    # NumPy reads None as float64 and any class as objects, which here stand for strings.
    scalar_class = isinstance(spec, type) and issubclass(spec, np.generic)
    if (
        scalar_class
        or isinstance(spec, np.dtype | str)
        or spec in (bool, complex, str, bytes, object)
    ):
        dtype = np.dtype(spec)
        if dtype_kind(dtype):
            return STRING if dtype_kind(dtype) == "s" else np.dtype(dtype.type)
    raise TypeError(f"{spec!r} is not a tensor dtype. Use one of {', '.join(DTYPE_NAMES)}.")


def storage_dtype(dtype: DType) -> DType:
    """Returns the dtype of arrays that hold `dtype`: fixed-width strings would drop NULs."""
    return np.dtype(object) if dtype == STRING else dtype

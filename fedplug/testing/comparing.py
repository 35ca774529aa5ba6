"""Compares two Python values of one type."""

from typing import Any

import numpy as np

from fedplug.types import (
    FederatedType,
    SequenceType,
    StructType,
    TensorType,
    Type,
    containers,
    dtype_kind,
)
from fedplug.values import to_array

# By a float's size in bytes. Shards add in different orders, so right answers differ by rounding.
_TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-7}


def difference(actual: Any, wanted: Any, spec: Type, tolerance: float | None = None) -> str | None:
    """Says where two values first differ, or returns None. A scalar may stand for a tensor."""
    return _difference(actual, wanted, spec, tolerance, "")


def _difference(
    actual: Any, wanted: Any, spec: Type, tolerance: float | None, path: str
) -> str | None:
    place = f" at {path}" if path else ""
    match spec:
        case TensorType():
            same = _same_tensor(actual, wanted, spec, tolerance)
            return None if same else f"{actual!s:.200} against {wanted!s:.200}{place}"
        case FederatedType(all_equal=True):
            return _difference(actual, wanted, spec.member, tolerance, path)
        case StructType():
            actual, wanted = (containers.bind(value, spec.names) for value in (actual, wanted))
            parts = list(zip(spec.steps(), spec, strict=True))
        case FederatedType() | SequenceType():
            actual, wanted = list(actual), list(wanted)
            if len(actual) != len(wanted):
                return f"{len(actual)} values against {len(wanted)}{place}"
            parts = [(f"[{index}]", spec.children()[0]) for index in range(len(actual))]
        case _:
            return None  # Functions cannot be compared by value.
    for one, other, (step, part) in zip(actual, wanted, parts, strict=True):
        if found := _difference(one, other, part, tolerance, path + step):
            return found
    return None


def _same_tensor(actual: Any, wanted: Any, spec: TensorType, tolerance: float | None) -> bool:
    if np.ndim(wanted) and np.shape(actual) != np.shape(wanted):
        return False
    kind = dtype_kind(spec.dtype)
    if kind == "s":
        actual, wanted = (to_array(text, TensorType(spec.dtype, None)) for text in (actual, wanted))
    if kind not in ("f", "c"):
        return bool(np.all(np.equal(actual, wanted)))
    if tolerance is None:
        tolerance = _TOLERANCES[spec.dtype.itemsize // (2 if kind == "c" else 1)]
    actual, wanted = (np.asarray(value).astype(np.complex128) for value in (actual, wanted))
    return bool(np.allclose(actual, wanted, tolerance, tolerance, equal_nan=True))

"""TensorFlow's sparse and ragged tensors, as structs. They are known by their attributes alone."""

from typing import Any

import numpy as np

from fedplug.types.shapes import to_shape

_SPARSE = ("indices", "values", "dense_shape")
_RAGGED = ("flat_values", "nested_row_splits")


def is_ragged(kind: object) -> bool:
    """Tells whether `kind` is the class of ragged tensors."""
    return hasattr(kind, "from_nested_row_splits")


def composite_fields(kind: object) -> tuple[str, ...] | None:
    """Returns the fields of the class of sparse or ragged tensors, or None for any other."""
    # `tf.IndexedSlices` has the sparse fields too, but stands for a dense tensor.
    if not hasattr(kind, "with_values"):
        return None
    if is_ragged(kind):
        return _RAGGED
    return _SPARSE if hasattr(kind, "dense_shape") else None


def spec_fields(spec: Any) -> dict[str, Any] | None:
    """Describes each field of a sparse or ragged spec's values, or returns None for another."""
    fields = composite_fields(getattr(spec, "value_type", None))
    if fields is None:
        return None
    shape = to_shape(spec.shape)
    parts: list[Any]
    if fields is _SPARSE:
        rank = None if shape is None else len(shape)
        parts = [(np.int64, [None, rank]), (spec.dtype, [None]), (np.int64, [rank])]
    else:
        flat = None if shape is None else [None, *shape[spec.ragged_rank + 1 :]]
        parts = [(spec.dtype, flat), ((spec.row_splits_dtype, [None]),) * spec.ragged_rank]
    return dict(zip(fields, parts, strict=True))

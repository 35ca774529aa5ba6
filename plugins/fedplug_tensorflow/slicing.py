"""Reads a dataset that only cuts up arrays as views of them, with no iterator and no copy.

TensorFlow has no public way to see how a dataset was made without copying all its data, so this
reads the attributes of its classes.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fedplug import Type
from fedplug_tensorflow import datasets

# For each tensor of an element, its value in every element.
Columns: TypeAlias = Sequence[Any]

# A program may read only the start of a dataset that repeats for as good as ever.
_MOST_REPEATS = 32


def slices_of(dataset: Any, element: Type) -> Columns | None:
    """Returns the dataset's elements in the order of their type, or None if it does any more."""
    positions = datasets.positions(dataset, element)
    if positions is None or (columns := _columns(dataset)) is None:
        return None
    return [columns[position] for position in positions]


def _columns(dataset: Any) -> Columns | None:
    kind = type(dataset).__name__
    if kind == "_TensorSliceDataset":
        return [tensor._numpy() for tensor in dataset._tensors]
    if not hasattr(dataset, "_input_dataset") or not (columns := _columns(dataset._input_dataset)):
        return None
    stacked = isinstance(columns[0], np.ndarray)
    match kind:
        case "_BatchDataset" | "_ParallelBatchDataset" if stacked:
            size, length = int(dataset._batch_size), len(columns[0])
            starts = range(0, length - size + 1 if dataset._drop_remainder else length, size)
            return [[column[start : start + size] for start in starts] for column in columns]
        case "_TakeDataset" if (count := int(dataset._count)) >= 0:
            return [column[:count] for column in columns]
        case "_SkipDataset" if (count := int(dataset._count)) >= 0:
            return [column[count:] for column in columns]
        case "_RepeatDataset" if 0 < (count := int(dataset._count)) <= _MOST_REPEATS:
            return [np.concatenate([c] * count) if stacked else c * count for c in columns]
        case "_PrefetchDataset" | "_OptionsDataset":
            return columns
    return None

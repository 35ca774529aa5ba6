"""Reads a dataset that only cuts up arrays as views of them, with no iterator and no copy.

TensorFlow has no public way to see how a dataset was made without copying all its data, so this
reads the attributes of its classes.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fedplug import Type
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.data.pipelines import without_hints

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
    steps = []
    while hasattr(dataset := without_hints(dataset), "_input_dataset"):
        steps.append(dataset)
        dataset = dataset._input_dataset
    columns: Columns | None = None
    match type(dataset).__name__:
        case "_TensorSliceDataset":
            columns = [tensor._numpy() for tensor in dataset._tensors]
        case "_TensorDataset":
            columns = [[tensor._numpy()] for tensor in dataset._tensors]
    while steps and columns is not None:
        columns = _after(steps.pop(), columns)
    return columns


def _after(step: Any, columns: Columns) -> Columns | None:
    stacked = bool(columns) and isinstance(columns[0], np.ndarray)
    match type(step).__name__:
        case "_BatchDataset" | "_ParallelBatchDataset" if stacked:
            size, length = int(step._batch_size), len(columns[0])
            starts = range(0, length - size + 1 if step._drop_remainder else length, size)
            return [[column[start : start + size] for start in starts] for column in columns]
        case "_TakeDataset" if (count := int(step._count)) >= 0:
            return [column[:count] for column in columns]
        case "_SkipDataset" if (count := int(step._count)) >= 0:
            return [column[count:] for column in columns]
        case "_RepeatDataset" if 0 < (count := int(step._count)) <= _MOST_REPEATS:
            return [np.concatenate([c] * count) if stacked else c * count for c in columns]
        case "_ConcatenateDataset" if (rest := _columns(step._dataset_to_concatenate)) is not None:
            return [[*first, *second] for first, second in zip(columns, rest, strict=True)]
    return None

"""Examples held by column: an array, or tuples and dicts of arrays, with a row for each example."""

import collections
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fedplug.values import Array, offsets_of

Arrays: TypeAlias = Any


def map_arrays(function: Callable[..., Any], *nests: Arrays) -> Arrays:
    """Applies `function` to corresponding arrays. As in `tf.data`, a list is one array."""
    first = nests[0]
    if isinstance(first, tuple):
        parts = [map_arrays(function, *same) for same in zip(*nests, strict=True)]
        return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
    if isinstance(first, Mapping):
        named = {key: map_arrays(function, *(nest[key] for nest in nests)) for key in first}
        return collections.OrderedDict(named) if type(first) is collections.OrderedDict else named
    return function(*nests)


def leaves(arrays: Arrays) -> list[Any]:
    """Returns the arrays, depth first."""
    found: list[Any] = []
    map_arrays(found.append, arrays)
    return found


def count(arrays: Arrays) -> int:
    """Returns the number of examples."""
    return len(leaves(arrays)[0])


def take(arrays: Arrays, rows: slice | Array) -> Arrays:
    """Returns some of the examples: views for a slice, and copies for indices."""
    return map_arrays(operator.itemgetter(rows), arrays)


def in_batches(arrays: Arrays, size: int) -> list[Arrays]:
    """Returns views of `size` examples each, in order. The last may be short."""
    if size < 1:
        raise ValueError(f"`batch_size` must be at least 1, not {size}.")
    return [take(arrays, slice(start, start + size)) for start in range(0, count(arrays), size)]


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Returns several sets of examples, end to end."""
    return map_arrays(lambda *columns: np.concatenate(columns), *parts)


def regrouped(arrays: Arrays, groups: Sequence[Array]) -> list[Arrays]:
    """Returns each group of rows, as views of one copy of the examples."""
    ordered = take(arrays, np.concatenate(groups))
    bounds = itertools.pairwise(offsets_of(map(len, groups)))
    return [take(ordered, slice(*pair)) for pair in bounds]


def checked(examples: Any, whose: str) -> Arrays:
    """Returns `examples` as NumPy arrays of one length. Those that are arrays are not copied."""
    arrays = map_arrays(_as_array, examples)
    shapes = [array.shape for array in leaves(arrays)]
    if () in shapes or len({shape[0] for shape in shapes}) != 1:
        raise ValueError(
            f"{whose} must be arrays with one row for each example, but their shapes are {shapes}."
        )
    return arrays


def _as_array(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind in "USO":
        return as_bytes(array)
    return array if hasattr(values, "dtype") or hasattr(values, "dtypes") else narrowed(array)


def narrowed(array: Array) -> Array:
    """Makes numbers that came with no type 32 bits wide, as fedplug and TensorFlow do."""
    if array.dtype.kind == "f":
        return array.astype(np.float32)
    if array.dtype.kind == "i" and np.array_equal(array, narrow := array.astype(np.int32)):
        return narrow
    return array


def as_bytes(texts: Array) -> Array:
    """Returns text as fedplug and TensorFlow hold it: UTF-8 bytes in an array of objects."""
    encoded = [text.encode() if isinstance(text, str) else text for text in texts.ravel().tolist()]
    for value in encoded:
        if not isinstance(value, bytes):
            raise TypeError(f"An array of objects must hold only text, but one holds {value!r}.")
    return np.array(encoded, object).reshape(texts.shape)


def layout(arrays: Arrays) -> Arrays:
    """Returns what all clients' examples must share, in a form to compare and to print."""
    return map_arrays(lambda array: f"{array.dtype.name}{list(array.shape[1:])}", arrays)

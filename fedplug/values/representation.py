"""How values are held while a program runs.

A tensor is a NumPy array or scalar, with bytes in an object array for strings. A struct is a tuple.
A sequence is anything that can be iterated again. A value at the server, or the same at every
client, is its member. Values that differ between clients are a `PerClient`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug.types import StructType, Type, containers, storage_dtype, tensor_leaves
from fedplug.values.rows import Zipped, as_zipped


@attrs.frozen(eq=False)
class PerClient:
    """One value for each client: a sequence of them, or, in an executor, a strategy's handle."""

    members: Any
    # Whether, as it comes from Python, some members are references that are still to be loaded.
    deferred: bool = False


def flatten(value: Any, spec: Type) -> list[Any]:
    """Returns the values within nested structs, depth first."""
    if not isinstance(spec, StructType):
        return [value]
    found: list[Any] = []
    for element, element_type in zip(value, spec, strict=True):
        found += flatten(element, element_type)
    return found


def unflatten(leaves: Iterable[Any], spec: Type) -> Any:
    """Undoes `flatten`. An iterator is consumed only as far as `spec` needs."""
    return _take(iter(leaves), spec)


def _take(leaves: Iterator[Any], spec: Type) -> Any:
    if isinstance(spec, StructType):
        return tuple([_take(leaves, element) for element in spec])
    return next(leaves)


def stack(rows: Any, spec: Type) -> Any:
    """Returns values of type `spec` as one, whose tensors have a new first axis."""
    if not hasattr(rows, "__len__"):
        rows = list(rows)
    if isinstance(spec, StructType):
        return tuple(map(stack, as_zipped(rows, len(spec)).columns, spec))
    [tensor] = tensor_leaves(spec)
    dtype = storage_dtype(tensor.dtype)
    if not len(rows):
        return np.empty((0, *(size or 0 for size in tensor.shape or ())), dtype)
    if isinstance(rows, np.ndarray):
        return rows
    if dtype.hasobject:  # `np.array` would keep 0-d arrays as arrays within an array.
        return np.stack([np.asarray(row, dtype) for row in rows])
    return np.array(rows, dtype)


def unstack(stacked: Any, spec: Type, count: int) -> Sequence[Any]:
    """Undoes `stack`, without copying."""
    if isinstance(spec, StructType):
        return Zipped(
            tuple(unstack(*pair, count) for pair in zip(stacked, spec, strict=True)), count
        )
    rows: Sequence[Any] = stacked
    return rows


def concatenate(batches: Sequence[Sequence[Any]], spec: Type) -> Sequence[Any]:
    """Joins batches of values of type `spec`, and keeps them by column if they all are."""
    if len(batches) == 1:
        return batches[0]
    if isinstance(spec, StructType) and all(isinstance(batch, Zipped) for batch in batches):
        split = [as_zipped(batch, len(spec)).columns for batch in batches]
        columns = (concatenate([parts[i] for parts in split], t) for i, t in enumerate(spec))
        return Zipped(tuple(columns), sum(map(len, batches)))
    if batches and all(isinstance(batch, np.ndarray) for batch in batches):
        joined: Any = np.concatenate(batches)
        return unstack(joined, spec, len(joined))
    return [row for batch in batches for row in batch]


def in_containers(leaves: Iterator[Any], spec: Type) -> Any:
    """Like `unflatten`, but gives what a traced function sees: each struct in its container."""
    if not isinstance(spec, StructType):
        return next(leaves)
    elements = [in_containers(leaves, element) for element in spec]
    return containers.build(spec.python_container or containers.Struct, spec.names, elements)

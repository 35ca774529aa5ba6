"""Many values of one type, held by column.

A cohort can have a million clients, so checking and packing their values must not take a Python
call for each. Any `Sequence` is a valid list of rows; these are the ones that are quick to split.
"""

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug.values.tensors import Array


@attrs.frozen(eq=False)
class Zipped(Sequence[Any]):
    """Structs, as one column for each element."""

    columns: tuple[Sequence[Any], ...]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, key: Any) -> Any:
        selected = range(self.length)[key]
        elements = tuple(column[key] for column in self.columns)
        return Zipped(elements, len(selected)) if isinstance(key, slice) else elements

    def __iter__(self) -> Iterator[Any]:
        return zip(*self.columns, strict=True) if self.columns else iter([()] * self.length)


@attrs.frozen(eq=False)
class Nested(Sequence[Any]):
    """Sequences, laid end to end: row i is `elements[offsets[i]:offsets[i + 1]]`."""

    elements: Sequence[Any]
    offsets: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self[row] for row in range(len(self))[key]]
        row = range(len(self))[key]
        return self.elements[self.offsets[row] : self.offsets[row + 1]]


def offsets_of(sizes: Iterable[int] | Array) -> Array:
    """Returns where each of several runs starts, and last where they end."""
    counts = sizes if isinstance(sizes, np.ndarray) else np.fromiter(sizes, np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def as_zipped(rows: Sequence[Any], width: int) -> Zipped:
    """Returns structs of `width` elements by column."""
    if isinstance(rows, Zipped):
        return rows
    columns = (list(map(operator.itemgetter(index), rows)) for index in range(width))
    return Zipped(tuple(columns), len(rows))


def as_nested(rows: Sequence[Iterable[Any]]) -> Nested:
    """Returns sequences laid end to end, reading any that are lazy."""
    if isinstance(rows, Nested):
        return rows
    lists: Sequence[Any] = rows
    if not set(map(type, rows)) <= {list, tuple}:
        lists = [row if isinstance(row, list | tuple) else list(row) for row in rows]
    return Nested(list(itertools.chain.from_iterable(lists)), offsets_of(map(len, lists)))

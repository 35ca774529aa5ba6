"""Lays the clients' values out in flat buffers, and reads them back inside compiled code.

The buffers hold no padding. A tensor with unknown sizes is stored as rows of its known trailing
sizes, with offsets, and a sequence as offsets into its elements.
"""

import abc
import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from fedplug import SequenceType, StructType, TensorType, Type, values
from fedplug.extend import CannotStageError, Stager
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import Paths, paths_within

_INDICES = TensorType(np.int32, [None])
# NumPy gives up the GIL for each array that it copies. Threads that copy arrays under this size
# at once spend longer in waking each other than in copying, so they take turns.
_SMALL_ARRAY_BYTES = 1 << 18
_turn = threading.Lock()

# The batch sizes that a sequence is compiled for, or None where sizes are left unknown.
Sizes: TypeAlias = tuple[int, ...] | None
# Given a number of rows, returns that many at the start of the next buffer.
Allocate: TypeAlias = Callable[[int], Array]
# Given a row's index and, if it is known, its batch size, returns the row's value.
Read: TypeAlias = Callable[[Any, int | None], Any]


def row_bytes(buffer: TensorType) -> int:
    """Returns the size of one row of a buffer, which is at least 1."""
    sizes = [size or 0 for size in (buffer.shape or ())[1:]]
    return max(1, math.prod(sizes) * (buffer.dtype.itemsize or 8))


class Column(abc.ABC):
    """Many values of one type. `buffers` are the types of the arrays that hold them."""

    buffers: list[TensorType]
    # The mean size of the arrays that it copies one by one, for the tensor where that is largest.
    array_bytes: int

    def pack(self, start: int, stop: int, allocate: Allocate) -> None:
        """Copies a range of rows into the buffers, in order."""
        with _turn if self.array_bytes < _SMALL_ARRAY_BYTES else contextlib.nullcontext():
            self._copy(start, stop, allocate)

    @abc.abstractmethod
    def bytes_before(self, rows: Array) -> Array:
        """Returns the bytes that precede each of the `rows`."""

    @abc.abstractmethod
    def _copy(self, start: int, stop: int, allocate: Allocate) -> None: ...

    @abc.abstractmethod
    def reader(self, buffers: Iterator[Any], stager: Stager) -> Read:
        """Takes its buffers. The result depends on types and `Sizes` alone, never on the data."""

    def parts(self) -> Iterator["Column"]:
        """Yields the columns within nested structs."""
        yield self


def column_of(rows: Sequence[Any], spec: Type, paths: Paths) -> Column:
    """Returns the column of those parts of `rows` that lie on the `paths`."""
    if not paths:
        return Fields([])
    match spec:
        case StructType():
            columns = enumerate(zip(values.as_zipped(rows, len(spec)).columns, spec, strict=True))
            return Fields([column_of(c, part, paths_within(paths, i)) for i, (c, part) in columns])
        case SequenceType():
            nested = values.as_nested(rows)
            return Sequences(column_of(nested.elements, spec.element, {()}), nested.offsets)
        case TensorType(shape=tuple(shape)):
            return (Ragged if None in shape else Dense)(rows, spec, shape)
    raise CannotStageError(f"a client's value has the type {spec}, of unknown rank")


def _pack_offsets(offsets: Array, start: int, stop: int, allocate: Allocate) -> None:
    allocate(stop - start + 1)[:] = offsets[start : stop + 1] - offsets[start]


class Dense(Column):
    def __init__(self, rows: Any, spec: TensorType, shape: tuple[Any, ...]) -> None:
        self._rows, self._spec = rows, spec
        self.buffers = [TensorType(spec.dtype, [None, *shape])]
        self.array_bytes = row_bytes(self.buffers[0])

    def bytes_before(self, rows: Array) -> Array:
        return rows * row_bytes(self.buffers[0])

    def _copy(self, start: int, stop: int, allocate: Allocate) -> None:
        out, rows = allocate(stop - start), self._rows[start:stop]
        if out.ndim > 1 and out.size and not isinstance(rows, np.ndarray):
            np.concatenate(rows, out=out.reshape(-1, *out.shape[2:]))
        elif out.size:
            out[...] = values.stack(rows, self._spec)

    def reader(self, buffers: Iterator[Any], stager: Stager) -> Read:
        buffer = next(buffers)
        return lambda index, size: stager.take(buffer, index)


class Ragged(Column):
    def __init__(self, rows: Any, spec: TensorType, shape: tuple[Any, ...]) -> None:
        self._spec = spec
        self.leading = len(shape) - shape[::-1].index(None)
        self._tail = shape[self.leading :]
        self.buffers = [TensorType(spec.dtype, [None, *self._tail]), _INDICES]
        if self.leading > 1:
            self.buffers.append(TensorType(np.int32, [None, len(shape)]))
            self._shapes = np.array([row.shape for row in rows], np.int32).reshape(-1, len(shape))
            rows = [row.reshape(math.prod(row.shape[: self.leading]), *self._tail) for row in rows]
        self._rows = rows
        self.offsets = values.offsets_of(map(len, rows))
        self.array_bytes = int(self.offsets[-1]) * row_bytes(self.buffers[0]) // max(1, len(rows))

    def bytes_before(self, rows: Array) -> Array:
        data, *indices = map(row_bytes, self.buffers)
        before: Array = self.offsets[rows] * data + rows * sum(indices)
        return before

    def _copy(self, start: int, stop: int, allocate: Allocate) -> None:
        out = allocate(self.offsets[stop] - self.offsets[start])
        if out.size:
            np.concatenate(self._rows[start:stop], out=out)
        _pack_offsets(self.offsets, start, stop, allocate)
        if self.leading > 1:
            allocate(stop - start)[:] = self._shapes[start:stop]

    def reader(self, buffers: Iterator[Any], stager: Stager) -> Read:
        data, offsets = next(buffers), next(buffers)
        shapes, spec = next(buffers) if self.leading > 1 else None, self._spec

        def read(index: Any, size: int | None) -> Any:
            start = stager.take(offsets, index)
            rows = stager.take(data, start, size or stager.take(offsets, index + 1) - start)
            if shapes is not None:
                rows = stager.xp.reshape(rows, stager.take(shapes, index))
            return stager.conform(rows, spec)

        return read


class Fields(Column):
    def __init__(self, columns: list[Column]) -> None:
        self._columns = columns
        self.buffers = [buffer for column in columns for buffer in column.buffers]
        self.array_bytes = max((column.array_bytes for column in columns), default=0)

    def bytes_before(self, rows: Array) -> Array:
        return sum((column.bytes_before(rows) for column in self._columns), np.zeros_like(rows))

    def _copy(self, start: int, stop: int, allocate: Allocate) -> None:
        for column in self._columns:
            column._copy(start, stop, allocate)

    def reader(self, buffers: Iterator[Any], stager: Stager) -> Read:
        readers = [column.reader(buffers, stager) for column in self._columns]
        return lambda index, size: tuple(read(index, size) for read in readers)

    def parts(self) -> Iterator[Column]:
        for column in self._columns:
            yield from column.parts()


@attrs.frozen(eq=False)
class PackedSequence:
    """One client's sequence, within compiled code."""

    start: Any
    stop: Any
    read: Read
    sizes: Sizes
    # For each element, the position of its batch size in `sizes`.
    size_positions: Any

    def element(self, index: Any) -> Any:
        return self.read(index, None)


class Sequences(Column):
    def __init__(self, elements: Column, offsets: Array) -> None:
        self.elements, self.offsets = elements, offsets
        self.buffers = [_INDICES, _INDICES, *elements.buffers]
        self.array_bytes = elements.array_bytes
        self.sizes: Sizes = None

    def batch_sizes(self) -> Array | None:
        """Returns each element's one unknown size, or None if no size is unknown."""
        ragged = [part for part in self.elements.parts() if isinstance(part, Ragged)]
        if any(p.leading > 1 or not np.array_equal(p.offsets, ragged[0].offsets) for p in ragged):
            raise CannotStageError("a sequence's elements differ in more than a batch size")
        return np.diff(ragged[0].offsets) if ragged else None

    def specialize(self, sizes: tuple[int, ...], batch_sizes: Array) -> None:
        """Has each element read at one of a few, sorted `sizes`."""
        self.sizes, self._positions = sizes, np.searchsorted(sizes, batch_sizes)

    def bytes_before(self, rows: Array) -> Array:
        elements = self.offsets[rows]
        before: Array = self.elements.bytes_before(elements) + (rows + elements) * row_bytes(
            _INDICES
        )
        return before

    def _copy(self, start: int, stop: int, allocate: Allocate) -> None:
        first, last = self.offsets[start], self.offsets[stop]
        _pack_offsets(self.offsets, start, stop, allocate)
        allocate(last - first)[:] = self._positions[first:last] if self.sizes else 0
        self.elements._copy(first, last, allocate)

    def reader(self, buffers: Iterator[Any], stager: Stager) -> Read:
        offsets, positions, sizes = next(buffers), next(buffers), self.sizes
        read = self.elements.reader(buffers, stager)
        return lambda index, size: PackedSequence(
            stager.take(offsets, index), stager.take(offsets, index + 1), read, sizes, positions
        )

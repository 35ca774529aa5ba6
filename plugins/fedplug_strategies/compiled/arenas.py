"""Lays a column's buffers end to end, in one flat array for each dtype.

A device needs arrays of a fixed size. This way there are few, and what they hold is at their start.
"""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import TensorType
from fedplug.extend import Stager
from fedplug.values import Array
from fedplug_strategies.compiled.fused import thread_buffers
from fedplug_strategies.compiled.packing import Column


def arena_types(column: Column, size: int) -> list[TensorType]:
    """Returns the types of arenas that any rows of up to `size` bytes fit in."""
    dtypes = dict.fromkeys(buffer.dtype for buffer in column.buffers)
    # A buffer of offsets has one more than its rows.
    spare = len(column.buffers)
    return [TensorType(dtype, [size // max(1, dtype.itemsize) + spare]) for dtype in dtypes]


def _row_shape(buffer: TensorType) -> tuple[int, ...]:
    return tuple(size or 0 for size in (buffer.shape or ())[1:])


def pack(
    column: Column, types: Sequence[TensorType], start: int, stop: int
) -> tuple[Array, list[tuple[Array, int]]]:
    """Returns where each buffer begins, and each of this thread's arenas with the length in use."""
    arenas = {
        spec.dtype: thread_buffers.get(position, spec, math.prod(n or 0 for n in spec.shape or ()))
        for position, spec in enumerate(types)
    }
    used = dict.fromkeys(arenas, 0)
    bases: list[int] = []

    def allocate(rows: int) -> Array:
        spec = column.buffers[len(bases)]
        shape = (int(rows), *_row_shape(spec))
        bases.append(used[spec.dtype])
        used[spec.dtype] += math.prod(shape)
        return arenas[spec.dtype][bases[-1] : used[spec.dtype]].reshape(shape)

    column.pack(start, stop, allocate)
    return np.array(bases, np.int64), [(arenas[dtype], used[dtype]) for dtype in arenas]


@attrs.frozen(eq=False)
class Region:
    """One buffer, within compiled code."""

    arena: Any
    base: Any
    row_shape: tuple[int, ...]


def regions(column: Column, bases: Any, arenas: Sequence[Any]) -> list[Region]:
    """Returns the column's buffers, from the tensors for what `pack` gave."""
    by_dtype = {arena.dtype: arena for arena in arenas}
    return [
        Region(by_dtype[buffer.dtype], bases[position], _row_shape(buffer))
        for position, buffer in enumerate(column.buffers)
    ]


@attrs.frozen
class RegionStager:
    """A stager whose buffers are `Region`s."""

    _stager: Stager

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stager, name)

    def take(self, buffer: Region, start: Any, count: int | None = None) -> Any:
        xp, width = self._stager.xp, math.prod(buffer.row_shape)
        shape = buffer.row_shape if count is None else (count, *buffer.row_shape)
        if not width:
            return xp.zeros(shape, buffer.arena.dtype)
        first = buffer.base + xp.astype(start, xp.int64) * width
        return xp.reshape(self._stager.take(buffer.arena, first, math.prod(shape)), shape)

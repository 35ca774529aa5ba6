"""Runs a range of clients in one backend call."""

import logging
import math
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import TensorType, Type, values
from fedplug.extend import CannotStageError
from fedplug.types import storage_dtype, tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import StageCode
from fedplug_strategies.compiled.packing import Column
from fedplug_strategies.compiled.runners import Interpreted
from fedplug_strategies.compiled.shard_loop import Capacity
from fedplug_strategies.compiled.stage import Stage

logger = logging.getLogger("fedplug.compiled")

# Backends read an array in place only if it starts at such a boundary.
_ALIGNMENT = 64
# About how long one call may take, and so how long Ctrl-C waits.
_CALL_SECONDS = 0.5
_MOST_LOOPS_PER_STAGE = 8


class _Buffers(threading.local):
    """Each thread's buffers. They are reused, because new memory costs a page fault to touch."""

    def __init__(self) -> None:
        self._blocks: dict[int, Array] = {}

    def get(self, position: int, spec: TensorType, rows: int) -> Array:
        shape = (rows, *(size or 0 for size in (spec.shape or ())[1:]))
        dtype = storage_dtype(spec.dtype)
        if dtype.hasobject:
            return np.empty(shape, dtype)
        size = math.prod(shape) * dtype.itemsize
        if position not in self._blocks or len(self._blocks[position]) < size:
            block = np.zeros((1 << size.bit_length()) + _ALIGNMENT, np.uint8)
            self._blocks[position] = block[-block.ctypes.data % _ALIGNMENT :]
        return self._blocks[position][:size].view(dtype).reshape(shape)


thread_buffers = _Buffers()


@attrs.define
class Loop:
    """A compiled loop over clients or, if there is none, the reason."""

    call: Callable[[Sequence[Array], int], list[Array]] | None
    reason: str = ""
    # How many clients the last call suggests for the next. It changes no result: the total is
    # carried from call to call in the same order.
    pace: int = 1


_loops: weakref.WeakKeyDictionary[StageCode, dict[Hashable, Loop]] = weakref.WeakKeyDictionary()
_compiling = threading.Lock()


def cached_loop(code: StageCode, key: Hashable, compile_it: Callable[[], Any]) -> Loop:
    """Returns a stage's loop for the shapes that `key` stands for, or for any if it is None."""
    with _compiling:
        loops = _loops.setdefault(code, {})
        if key not in loops:
            if key is not None and len(loops) >= _MOST_LOOPS_PER_STAGE:
                raise CannotStageError("its shapes change from call to call")
            try:
                loops[key] = Loop(compile_it())
            except Exception as error:  # Whatever a backend cannot trace, the interpreter can run.
                loops[key] = Loop(None, str(error))
    if loops[key].call is None:
        raise CannotStageError(loops[key].reason)
    return loops[key]


def as_arrays(value: Any, spec: Type) -> list[Array]:
    """Returns a value's tensors as a backend takes them."""
    pairs = zip(values.flatten(value, spec), tensor_leaves(spec), strict=True)
    return [np.asarray(leaf, storage_dtype(tensor.dtype)) for leaf, tensor in pairs]


def header(stage: Stage, start: int, stop: int) -> list[Array]:
    """Returns a loop's first arguments, for a range of clients."""
    first, count = np.array(stage.first + start, np.int64), np.array(stop - start, np.int32)
    return [first, count, stage.draws.root()]


def interpret_instead(
    stage: Stage, code: StageCode, loop: Loop, total: Any, clients: range, failure: Exception | None
) -> tuple[Any, Sequence[Any]]:
    """Runs what a loop could not. If no client is to blame for a `failure`, gives the loop up."""
    # The loop cannot say which client failed. Going one by one raises that client's own error.
    result = Interpreted(stage, code).run(total, clients.start, clients.stop)
    if failure:
        loop.call = None
        loop.reason = f"the compiled loop failed: {type(failure).__name__}: {failure}"
        logger.info("A stage is interpreted, since %s", loop.reason)
    return result


@attrs.define
class Fused:
    """Packs clients' values into buffers, and hands them to a compiled loop."""

    _stage: Stage
    _code: StageCode
    _column: Column
    _bytes_before: Array
    _capacity: Capacity
    _loop: Loop
    _static: bool
    _cores: int

    def batch_end(self, start: int, stop: int) -> int:
        return min(stop, self._capacity.end(self._bytes_before, start), start + self._loop.pace)

    def run(self, total: Any, start: int, stop: int) -> tuple[Any, Sequence[Any]]:
        code, types, failure = self._code, self._code.types, None
        if call := self._loop.call:
            arguments: list[Array] = [
                *header(self._stage, start, stop),
                *as_arrays(total, types.total),
                *as_arrays(code.shared(self._stage), code.shared_type),
                *self._pack(start, stop),
            ]
            try:
                began = time.perf_counter()
                outputs = iter(call(arguments, self._cores))
            except ArithmeticError as error:
                logger.debug("Clients %d to %d are interpreted: %s.", start, stop - 1, error)
            except Exception as error:
                failure = error
            else:
                self._loop.pace = 1 + int(
                    _CALL_SECONDS * (stop - start) / (time.perf_counter() - began)
                )
                total = values.unflatten(outputs, types.total)
                kept = values.unflatten([rows[: stop - start] for rows in outputs], types.kept)
                return total, values.unstack(kept, types.kept, stop - start)
        return interpret_instead(self._stage, code, self._loop, total, range(start, stop), failure)

    def _pack(self, start: int, stop: int) -> list[Array]:
        packed: list[Array] = []

        def allocate(rows: int) -> Array:
            spec = self._column.buffers[len(packed)]
            length = self._capacity.rows(spec) if self._static else int(rows)
            packed.append(thread_buffers.get(len(packed), spec, length))
            return packed[-1][:rows]

        self._column.pack(start, stop, allocate)
        return packed

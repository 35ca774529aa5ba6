"""Runs a stage on a device, a chunk of clients at a time."""

import collections
import concurrent.futures
import functools
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from fedplug import values
from fedplug.extend import LockstepStager, check_stop
from fedplug.types import tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled import arenas
from fedplug_strategies.compiled.analysis import StageCode
from fedplug_strategies.compiled.fused import Loop, as_arrays, header, interpret_instead
from fedplug_strategies.compiled.packing import Column, Sequences, row_bytes
from fedplug_strategies.compiled.runners import elements_in
from fedplug_strategies.compiled.shard_loop import Capacity
from fedplug_strategies.compiled.stage import Stage

# What all lanes together may hold of totals, models and batches. A step over this much outweighs
# the cost of starting it, and more lanes would only idle in a small cohort.
_LANES_BYTES = 1 << 27
_MOST_LANES = 1 << 10
# The clients' data in a chunk.
_DATA_BYTES_PER_LANE, _MOST_DATA_BYTES = 1 << 22, 1 << 27
# How many chunks are packed and sent while the device works on another.
_CHUNKS_AHEAD = 3


def lockstep_capacity(
    code: StageCode, column: Column, largest_client: int, lanes: int | None
) -> Capacity:
    """Returns the size of a chunk. It does not depend on how many clients there are."""
    if lanes is None:
        held = (code.types.total, code.types.kept, code.shared_type)
        size = sum(elements_in(t) * t.dtype.itemsize for spec in held for t in tensor_leaves(spec))
        for part in column.parts():
            batch = max(part.sizes or [1]) if isinstance(part, Sequences) else 1
            size += batch * sum(map(row_bytes, part.buffers))
        lanes = min(_MOST_LANES, 1 << int(math.log2(max(1, _LANES_BYTES // max(1, size)))))
    data = min(_MOST_DATA_BYTES, lanes * _DATA_BYTES_PER_LANE)
    return Capacity(data, lanes).fitting(largest_client)


@functools.cache
def _senders(process: int) -> concurrent.futures.ThreadPoolExecutor:
    """The threads last, and so their buffers do. A forked process has none of its parent's."""
    return concurrent.futures.ThreadPoolExecutor(_CHUNKS_AHEAD, "fedplug-send")


@attrs.define
class Lockstep:
    """The total and the shared values stay on the device from a shard's first chunk to its last."""

    _stage: Stage
    _code: StageCode
    _column: Column
    _bytes_before: Array
    _capacity: Capacity
    _loop: Loop
    _stager: LockstepStager

    def batch_end(self, start: int, stop: int) -> int:
        return stop

    def run(self, total: Any, start: int, stop: int) -> tuple[Any, Sequence[Any]]:
        failure = None
        if call := self._loop.call:
            try:
                return self._run_chunks(call, total, start, stop)
            except Exception as error:
                failure = error
        clients = range(start, stop)
        return interpret_instead(self._stage, self._code, self._loop, total, clients, failure)

    def _run_chunks(self, call: Any, total: Any, start: int, stop: int) -> tuple[Any, Any]:
        stage, code, types = self._stage, self._code, self._code.types
        zero = self._stager.send(as_arrays(stage.zero, types.total))
        shared = self._stager.send(as_arrays(code.shared(stage), code.shared_type))
        totals = zero if total is stage.zero else as_arrays(total, types.total)
        kept = []
        for first, last, data in self._chunks(start, stop):
            check_stop()
            outputs = call([*header(stage, first, last), *totals, *zero, *shared, *data], 1)
            totals, own = outputs[: len(zero)], self._stager.fetch(outputs[len(zero) :])
            rows = values.unflatten([leaf[: last - first] for leaf in own], types.kept)
            kept.append(values.unstack(rows, types.kept, last - first))
        total = values.unflatten(self._stager.fetch(totals), types.total)
        return total, values.concatenate(kept, types.kept)

    def _chunks(self, start: int, stop: int) -> Iterator[tuple[int, int, list[Any]]]:
        """Yields each chunk's first client, its end, and its data on the device."""
        bounds = [start]
        while bounds[-1] < stop:
            bounds.append(min(stop, self._capacity.end(self._bytes_before, bounds[-1])))
        sending: collections.deque[concurrent.futures.Future[Any]] = collections.deque()
        for first, last in itertools.pairwise(bounds):
            sending.append(_senders(os.getpid()).submit(self._send, first, last))
            if len(sending) > _CHUNKS_AHEAD:
                yield sending.popleft().result()
        while sending:
            yield sending.popleft().result()

    def _send(self, first: int, last: int) -> tuple[int, int, list[Any]]:
        types = arenas.arena_types(self._column, self._capacity.bytes)
        bases, packed = arenas.pack(self._column, types, first, last)
        return first, last, [bases, *itertools.starmap(self._stager.send_start, packed)]

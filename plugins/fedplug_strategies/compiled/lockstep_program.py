"""The program that runs many clients at once, each in a lane of its own.

No batch is padded, since that could change what a payload gives. A lane with nothing to do repeats
another's work, and its result is dropped.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import TensorType, Type, values
from fedplug.extend import CannotStageError, Draws, LockstepStager, current_draws
from fedplug.types import is_static
from fedplug.values import Array
from fedplug_strategies.compiled import arenas
from fedplug_strategies.compiled.analysis import StageCode
from fedplug_strategies.compiled.packing import Column, PackedSequence
from fedplug_strategies.compiled.shard_loop import HEADER, Capacity, StagedEngine, carried


def _either(xp: Any, condition: Any, chosen: Sequence[Any], other: Sequence[Any]) -> list[Any]:
    return [xp.where(condition, *pair) for pair in zip(chosen, other, strict=True)]


@attrs.frozen
class _LaneEngine(StagedEngine):
    stager: LockstepStager

    def reduce(
        self, sequence: PackedSequence, zero: Any, op: Callable[[Any, Any], Any], spec: Type
    ) -> Any:
        """Each turn serves the lanes whose next batch has the largest size that any waits with."""
        if not is_static(spec):
            raise CannotStageError(f"a sequence is folded into {spec}, whose shape is not fixed")
        stager, xp, draws, types = self.stager, self.xp, current_draws(), carried(spec)

        def waiting(index: Any) -> Any:
            return xp.where(index < sequence.stop, stager.take(sequence.size_positions, index), -1)

        def turn(state: list[Any]) -> list[Any]:
            position, index, *folded = state
            active = waiting(index) == position
            source = xp.where(active, index, stager.greatest(xp.where(active, index, 0)))

            def step(size: int | None) -> list[Any]:
                with draws.within(index - sequence.start).activate():
                    result = op(values.unflatten(folded, spec), sequence.read(source, size))
                moved = list(map(stager.conform, values.flatten(result, spec), types))
                return _either(xp, active, moved, folded)

            branches = [functools.partial(step, size) for size in sequence.sizes or [None]]
            folded = stager.switch(position, branches)
            index = xp.where(active, index + 1, index)
            return [stager.greatest(waiting(index)), index, *folded]

        start = map(stager.conform, values.flatten(zero, spec), types)
        first = [stager.greatest(waiting(sequence.start)), sequence.start, *start]
        last = stager.repeat(lambda state: state[0] >= 0, turn, first)
        return values.unflatten(last[2:], spec)

    def require(self, holds: Any, error: Callable[[], Exception]) -> None:
        raise CannotStageError("a lane cannot raise an error")


def compile_lockstep(
    code: StageCode, lockstep: LockstepStager, column: Column, capacity: Capacity
) -> Callable[[Sequence[Any], int], list[Array]]:
    """Compiles `(first client, count, key, *total, *zero, *shared, bases, *arenas)`.

    It gives `(*total, *kept)`. There are `capacity.clients` lanes, which must be a power of 2.
    """
    stager: Any = arenas.RegionStager(lockstep)
    xp, total_type = lockstep.xp, code.types.total
    total_leaves, kept_leaves = carried(total_type), carried(code.types.kept)
    width = len(total_leaves)

    def chunk(first_client: Any, count: Any, key: Any, *tensors: Any) -> list[Any]:
        given = iter(tensors)
        total, zero = ([next(given) for _ in total_leaves] for _ in range(2))
        bound = code.on(
            _LaneEngine(stager=stager, static=True), values.unflatten(given, code.shared_type)
        )
        read = column.reader(iter(arenas.regions(column, next(given), list(given))), stager)

        def client(lane: Any) -> list[Any]:
            index = xp.minimum(lane, count - 1)
            with Draws(key).at(xp.astype(index, xp.int64) + first_client).activate():
                own, kept = bound.step(values.unflatten(zero, total_type), read(index, None))
            leaves = values.flatten(own, total_type) + values.flatten(kept, code.types.kept)
            return list(map(stager.conform, leaves, total_leaves + kept_leaves))

        def merge(left: list[Any], right: list[Any], right_is_real: Any) -> list[Any]:
            both = bound.merge(*(values.unflatten(side, total_type) for side in (left, right)))
            merged = list(map(stager.conform, values.flatten(both, total_type), total_leaves))
            return _either(xp, right_is_real, merged, left)

        lanes = xp.arange(capacity.clients, dtype=xp.int32)
        outputs = stager.across(client, lanes)
        totals, real = outputs[:width], lanes < count
        # Only neighbours merge, since `merge` need not commute.
        while real.shape[0] > 1:
            left, right = ([leaf[side::2] for leaf in totals] for side in (0, 1))
            totals, real = stager.across(merge, left, right, real[1::2]), real[::2]
        return [*merge(total, [leaf[0] for leaf in totals], True), *outputs[width:]]

    bases = TensorType(np.int64, [len(column.buffers)])
    types = [*HEADER, *total_leaves, *total_leaves, *carried(code.shared_type), bases]
    return lockstep.jit(chunk, types + arenas.arena_types(column, capacity.bytes), static=True)

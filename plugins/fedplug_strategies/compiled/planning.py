"""Chooses how one call of a stage runs, and how its clients are split into shards.

The choice follows from the code and the shapes of the data, never from timings, so the same call
gives the same bits each time.
"""

import threading
import weakref
from collections.abc import Hashable
from typing import Any

import attrs
import numpy as np

from fedplug import values
from fedplug.extend import CannotStageError, Effect
from fedplug.types import is_made_of, is_static, tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import StageCode, analyse
from fedplug_strategies.compiled.fused import Fused, Loop
from fedplug_strategies.compiled.packing import Column, Ragged, Sequences, column_of
from fedplug_strategies.compiled.runners import Interpreted, Runner, Vectorised, elements_in
from fedplug_strategies.compiled.shard_loop import Capacity, compile_loop
from fedplug_strategies.compiled.stage import Stage

# One backend call takes at most this much, which bounds its memory and how long Ctrl-C waits.
_CALL_BYTES = 1 << 24
_CALL_CLIENTS = 1 << 14
# Machine code takes up to seconds to make, which a call of fewer loop steps would not repay.
_FEWEST_JIT_STEPS = 200
# Each batch size is compiled as its own branch, so there can be only a few.
_LARGEST_RAGGED_BATCH = 16
_MOST_SETTLED_SIZES = 4
_MOST_LOOPS_PER_STAGE = 8
# Vectorising pays where Python's cost for each client outweighs the arithmetic.
_FEWEST_VECTOR_CLIENTS = 8
_MOST_VECTOR_ELEMENTS = 1 << 12


@attrs.frozen
class Plan:
    """How a stage runs. Shard i has the clients from `bounds[i]` up to `bounds[i + 1]`."""

    mode: str
    reason: str
    runner: Runner
    bounds: list[int]
    # False where threads would only wait on each other, or where effects must keep their order.
    parallel: bool


def plan(stage: Stage, cores: int, shards: int | None, jit: bool | None) -> Plan:
    """Returns the fastest way to run `stage` that gives the reference's results."""
    code = analyse(stage)
    parallel = bool(code.backends) and code.effect is not Effect.UNKNOWN
    shards = max(1, min(stage.count, shards or (cores if parallel else 1)))
    even = [stage.count * shard // shards for shard in range(shards + 1)]
    if not code.backends and _can_vectorise(stage, code):
        return Plan(
            "vectorised", "its kernels are element-wise", Vectorised(stage, code), even, False
        )
    try:
        return _plan_fused(stage, code, cores, shards, jit)
    except CannotStageError as obstacle:
        return Plan("interpreted", str(obstacle), Interpreted(stage, code), even, parallel)


def _can_vectorise(stage: Stage, code: StageCode) -> bool:
    if stage.count < _FEWEST_VECTOR_CLIENTS or not code.elementwise:
        return False
    each_client = (code.column_type, code.types.total, code.types.kept)
    if not all(is_static(s) and is_made_of(s, "numeric") for s in (*each_client, code.shared_type)):
        return False
    if max(map(elements_in, each_client)) > _MOST_VECTOR_ELEMENTS:
        return False
    # Every client starts from the zero, so one that is no identity would count many times over.
    zeros = stage.zero, stage.merge(stage.zero, stage.zero)
    return all(map(np.array_equal, *(values.flatten(zero, code.types.total) for zero in zeros)))


def _stager_factory(stage: Stage, code: StageCode) -> Any:
    if code.effect is Effect.UNKNOWN:
        raise CannotStageError("it may do I/O, which stays in client order")
    if len(code.backends) != 1:
        raise CannotStageError("it mixes backends" if code.backends else "it calls no backend")
    if code.untraceable:
        raise CannotStageError(f"{min(code.untraceable)} is implemented in Python")
    if not is_static(code.types.kept):
        raise CannotStageError(f"clients keep {code.types.kept}, whose shape is not fixed")
    if not stage.count:
        raise CannotStageError("there are no clients")
    [name] = code.backends
    if not hasattr(backend := code.plugins.backends[name].backend, "stager"):
        raise CannotStageError(f"the {name} backend cannot be fused")
    return backend.stager


def _plan_fused(stage: Stage, code: StageCode, cores: int, shards: int, jit: bool | None) -> Plan:
    make_stager = _stager_factory(stage, code)
    column = column_of(values.Zipped(stage.columns, stage.count), code.column_type)
    sequences = [part for part in column.parts() if isinstance(part, Sequences)]
    clients = np.arange(stage.count + 1)
    bytes_before = column.bytes_before(clients)
    steps_before = sum((sequence.offsets for sequence in sequences), clients)
    capacity = _capacity(code, bytes_before)

    def fused(mode: str, reason: str, key: Hashable) -> Plan:
        static = mode == "jit"
        loop = _cached_loop(
            code,
            key,
            lambda: compile_loop(code, make_stager(), column, capacity if static else None),
        )
        spare = 1 if static else 1 << (max(1, cores // shards).bit_length() - 1)
        runner = Fused(stage, code, column, bytes_before, capacity, loop, static, spare)
        return Plan(mode, reason, runner, _balanced(bytes_before, steps_before, shards), True)

    try:
        if jit is False or (jit is None and steps_before[-1] < _FEWEST_JIT_STEPS):
            raise CannotStageError("`jit` is off" if jit is False else "it has little work")
        _fix_shapes(code, column, stage.count)
        return fused("jit", "its shapes are fixed", (capacity, *(s.sizes for s in sequences)))
    except CannotStageError as obstacle:
        for sequence in sequences:
            sequence.sizes = None
        return fused("graph", str(obstacle), None)


def _capacity(code: StageCode, bytes_before: Array) -> Capacity:
    size, largest = _CALL_BYTES, np.diff(bytes_before).max()
    while size < largest:
        size *= 4  # In long strides, since each new capacity is compiled anew.
    kept = sum(elements_in(leaf) * leaf.dtype.itemsize for leaf in tensor_leaves(code.types.kept))
    return Capacity(size, max(1, min(_CALL_CLIENTS, _CALL_BYTES // max(1, kept))))


def _fix_shapes(code: StageCode, column: Column, clients: int) -> None:
    """Gives each sequence its batch sizes, if later cohorts are likely to have the same."""
    parts = list(column.parts())
    known = is_static(code.shared_type) and is_static(code.types.total)
    if not known or any(isinstance(part, Ragged) for part in parts):
        raise CannotStageError("a value outside any sequence has an unknown size")
    for sequence in parts:
        if not isinstance(sequence, Sequences) or (batches := sequence.batch_sizes()) is None:
            continue
        sizes = tuple(np.unique(batches).tolist())
        # Short batches that many clients have in common come from an even split, and will recur.
        settled = len(sizes) <= min(_MOST_SETTLED_SIZES, 1 + clients // 3)
        if not sizes or sizes[0] == 0 or not (settled or sizes[-1] <= _LARGEST_RAGGED_BATCH):
            raise CannotStageError("its batches have too many sizes, or an empty one")
        sequence.specialize(sizes if settled else tuple(range(1, sizes[-1] + 1)), batches)


_loops: weakref.WeakKeyDictionary[StageCode, dict[Hashable, Loop]] = weakref.WeakKeyDictionary()
_compiling = threading.Lock()


def _cached_loop(code: StageCode, key: Hashable, compile_it: Any) -> Loop:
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


def _balanced(bytes_before: Array, steps_before: Array, shards: int) -> list[int]:
    """Splits the clients, in order, into runs with about equal shares of data and of steps."""
    load = bytes_before / max(1, bytes_before[-1]) + steps_before / steps_before[-1]
    middles = (load[:-1] + load[1:]) / 2
    cuts = np.searchsorted(middles, np.linspace(0, load[-1], shards + 1))
    return [int(cut) for cut in np.unique(cuts)]

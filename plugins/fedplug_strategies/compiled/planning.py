"""Chooses how one call of a stage runs, and how its clients are split into shards.

The choice follows from the code and the shapes of the data, never from timings, so the same call
gives the same bits each time.
"""

import functools
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import Type, values
from fedplug.extend import CannotStageError, Effect, LockstepStager
from fedplug.types import is_made_of, is_static, tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import StageCode, analyse
from fedplug_strategies.compiled.fused import Fused, Loop
from fedplug_strategies.compiled.lockstep import Lockstep, lockstep_capacity
from fedplug_strategies.compiled.lockstep_program import compile_lockstep
from fedplug_strategies.compiled.packing import Column, Ragged, Sequences, column_of
from fedplug_strategies.compiled.runners import Interpreted, Runner, Vectorised, elements_in
from fedplug_strategies.compiled.shard_loop import Capacity, compile_loop
from fedplug_strategies.compiled.stage import Stage

# One backend call takes at most this much, which bounds its memory.
_CALL_BYTES = 1 << 24
_CALL_CLIENTS = 1 << 14
# Machine code takes up to seconds to make, which a call of fewer loop steps would not repay.
_JIT_STEPS, _JIT_STEPS_PER_BRANCH = 150, 40
# Compiling a payload's call costs about as much as interpreting it for this many steps. That
# is worth saving only in a long stage, since later calls reuse the loop.
_LONG_STAGE_STEPS, _LONG_STAGE_CALLS = 16, 100
# Each batch size is compiled as its own branch, so there can be only a few. A backend that
# needs static shapes would compile for each size anyway.
_LARGEST_RAGGED_BATCH = {False: 16, True: 64}
_MOST_SETTLED_SIZES = 3
_MOST_LOOPS_PER_STAGE = 8
# Vectorising pays where Python's cost for each client outweighs the arithmetic.
_FEWEST_VECTOR_CLIENTS = 8
_MOST_VECTOR_ELEMENTS = 1 << 12


@attrs.frozen
class Plan:
    """How a stage runs. Shard i has the clients from `bounds[i]` up to `bounds[i + 1]`."""

    mode: str
    reason: str
    # Not made yet, since `explain` plans without the values that a runner needs.
    make_runner: Callable[[], Runner]
    bounds: list[int]
    # False where threads would only wait on each other, or where effects must keep their order.
    parallel: bool


def plan(
    stage: Stage, cores: int, shards: int | None, jit: bool | None, lockstep: int | None = None
) -> Plan:
    """Returns the fastest way to run `stage` that gives the reference's results."""
    code = analyse(stage)
    if (stager := _lockstep_stager(code, jit, lockstep)) is None:
        return _plan_in_turn(stage, code, cores, shards, jit)
    try:
        return _plan_lockstep(stage, code, stager, shards or 1, jit, lockstep)
    except CannotStageError as obstacle:
        other = _plan_in_turn(stage, code, cores, shards, jit)
        return attrs.evolve(other, reason=f"{other.reason}; not in lockstep, since {obstacle}")


def _even(clients: int, shards: int) -> list[int]:
    return [clients * shard // shards for shard in range(shards + 1)]


def _plan_in_turn(
    stage: Stage, code: StageCode, cores: int, shards: int | None, jit: bool | None
) -> Plan:
    parallel = bool(code.backends) and code.effect is not Effect.UNKNOWN
    shards = max(1, min(stage.count, shards or (cores if parallel else 1)))
    even = _even(stage.count, shards)
    try:
        if not is_vectorisable(code):
            return _plan_fused(stage, code, cores, shards, jit)
        _check_worth_vectorising(stage)
        _check_zero(stage, code)
        vectorised = functools.partial(Vectorised, stage, code)
        return Plan("vectorised", "its kernels are element-wise", vectorised, even, False)
    except CannotStageError as obstacle:
        interpreted = functools.partial(Interpreted, stage, code)
        return Plan("interpreted", str(obstacle), interpreted, even, parallel)


def outlook(code: StageCode, jit: bool | None, lockstep: int | None) -> tuple[str, str]:
    """Returns the modes that `plan` may choose for this code, and what in the data decides."""
    modes, reason = _outlook_in_turn(code, jit)
    if "jit" not in modes or _lockstep_stager(code, jit, lockstep) is None:
        return modes, reason
    enough = "" if lockstep else f"it has {_FEWEST_VECTOR_CLIENTS} or more clients, "
    return f"lockstep, {modes}", (
        f"it is in lockstep if {enough}its batches would allow jit, each `zero` is the identity of "
        f"its `merge` and the backend can vectorise it; otherwise {reason}"
    )


def tries_merge(code: StageCode, jit: bool | None, lockstep: int | None) -> bool:
    """Tells whether `plan` may call `merge` on `zero`, and so needs their values."""
    return is_vectorisable(code) or _lockstep_stager(code, jit, lockstep) is not None


def _outlook_in_turn(code: StageCode, jit: bool | None) -> tuple[str, str]:
    if is_vectorisable(code):
        return "vectorised or interpreted", (
            f"its kernels are element-wise, so it is vectorised if there are at least "
            f"{_FEWEST_VECTOR_CLIENTS} clients and each `zero` is the identity of its `merge`"
        )
    try:
        modes, reason = _fused_outlook(code, jit)
    except CannotStageError as obstacle:
        return "interpreted", str(obstacle)
    exceptions = ["a sequence is lazy"] if code.hands_over_sequences else []
    if _is_long(code, jit):
        exceptions.append(f"its clients and their batches number under {_LONG_STAGE_STEPS}")
    if modes[0] == "jit":
        exceptions.append("the backend cannot compile it")
    if not exceptions:
        return modes[0], reason
    return (
        f"{', '.join(modes)} or interpreted",
        f"{reason}; it is interpreted if {', or if '.join(exceptions)}",
    )


def _fused_outlook(code: StageCode, jit: bool | None) -> tuple[list[str], str]:
    make_stager = _stager_factory(code)
    column, needs_static = _column(code, ()), make_stager().needs_static
    try:
        _check_jit(code, column, jit)
    except CannotStageError as obstacle:
        if needs_static:
            raise
        _loop(code, None, lambda: compile_loop(code, make_stager(), column, None))
        return ["graph"], str(obstacle)
    conditions = []
    if any(isinstance(part, Sequences) for part in column.parts()):
        largest = _LARGEST_RAGGED_BATCH[needs_static]
        conditions.append(f"its batches have a few sizes that recur or none above {largest}")
    if not jit:
        conditions.append(
            f"its clients and their batches number at least {_JIT_STEPS} "
            f"plus {_JIT_STEPS_PER_BRANCH} for each batch size"
        )
    reason = f"it is jit if {', and '.join(conditions)}" if conditions else "`jit` is on"
    return ["jit"] if needs_static else ["jit", "graph"], reason


def is_vectorisable(code: StageCode) -> bool:
    """Tells whether the code allows many clients in each NumPy operation."""
    each_client = (code.column_type, code.types.total, code.types.kept)
    return (
        code.elementwise
        and all(is_static(s) and is_made_of(s, "numeric") for s in (*each_client, code.shared_type))
        and max(map(elements_in, each_client)) <= _MOST_VECTOR_ELEMENTS
    )


def _check_worth_vectorising(stage: Stage) -> None:
    if stage.count < _FEWEST_VECTOR_CLIENTS:
        raise CannotStageError(f"it has fewer than {_FEWEST_VECTOR_CLIENTS} clients to vectorise")


def _check_zero(stage: Stage, code: StageCode) -> None:
    # Every client starts from the zero, so one that is no identity would count many times over.
    zeros = stage.zero, stage.merge(stage.zero, stage.zero)
    if not all(map(np.array_equal, *(values.flatten(zero, code.types.total) for zero in zeros))):
        raise CannotStageError("a `zero` is not the identity of its `merge`")


def _stager_factory(code: StageCode) -> Any:
    if code.effect is Effect.UNKNOWN:
        raise CannotStageError("it may do I/O, which stays in client order")
    if len(code.backends) != 1:
        raise CannotStageError("it mixes backends" if code.backends else "it calls no backend")
    if code.untraceable:
        raise CannotStageError(f"{min(code.untraceable)} is implemented in Python")
    if not is_static(code.types.kept):
        raise CannotStageError(f"clients keep {code.types.kept}, whose shape is not fixed")
    [name] = code.backends
    if not hasattr(backend := code.plugins.backends[name].backend, "stager"):
        raise CannotStageError(f"the {name} backend cannot be fused")
    return backend.stager


def _is_long(code: StageCode, jit: bool | None) -> bool:
    return not jit and code.payload_calls >= _LONG_STAGE_CALLS


def _column(code: StageCode, rows: Sequence[Any]) -> Column:
    def read_lazy(sequences: Sequence[Any], element: Type) -> values.Nested:
        if code.hands_over_sequences:
            raise CannotStageError("a payload takes a lazy sequence, which may be endless")
        backend = code.plugins.backends[min(code.backends)].backend
        drained = backend.drain(sequences, element) if hasattr(backend, "drain") else None
        try:
            return values.as_nested(sequences) if drained is None else drained
        except Exception as error:  # The interpreter will meet it again, and name the client.
            raise CannotStageError(f"a sequence could not be read: {error}") from error

    return column_of(rows, code.column_type, code.read_paths, read_lazy)


def _plan_fused(stage: Stage, code: StageCode, cores: int, shards: int, jit: bool | None) -> Plan:
    make_stager = _stager_factory(code)
    if not stage.count:
        raise CannotStageError("there are no clients")
    column = _column(code, values.Zipped(stage.columns, stage.count))
    needs_static = make_stager().needs_static
    sequences = [part for part in column.parts() if isinstance(part, Sequences)]
    if code.stacks_sequences and not all(np.diff(s.offsets).all() for s in sequences):
        raise CannotStageError("a kernel takes an empty sequence, on which backends disagree")
    clients = np.arange(stage.count + 1)
    bytes_before = column.bytes_before(clients)
    steps_before = sum((sequence.offsets for sequence in sequences), clients)
    if _is_long(code, jit) and steps_before[-1] < _LONG_STAGE_STEPS:
        raise CannotStageError(
            f"it has too few steps to repay compiling {code.payload_calls} calls"
        )
    capacity = _capacity(code, bytes_before)

    def fused(mode: str, reason: str, key: Hashable) -> Plan:
        static = mode == "jit"
        fixed = capacity if static else None
        loop = _loop(code, key, lambda: compile_loop(code, make_stager(), column, fixed))
        spare = 1 if static else 1 << (max(1, cores // shards).bit_length() - 1)
        runner = functools.partial(
            Fused, stage, code, column, bytes_before, capacity, loop, static, spare
        )
        return Plan(mode, reason, runner, _balanced(bytes_before, steps_before, shards), True)

    try:
        _check_jit(code, column, jit)
        branches = _fix_shapes(column, stage.count, _LARGEST_RAGGED_BATCH[needs_static])
        if not jit and steps_before[-1] < _JIT_STEPS + _JIT_STEPS_PER_BRANCH * branches:
            raise CannotStageError("it has too little work to repay machine code")
        return fused("jit", "its shapes are fixed", (capacity, *(s.sizes for s in sequences)))
    except CannotStageError as obstacle:
        if needs_static:
            raise
        for sequence in sequences:
            sequence.sizes = None
        return fused("graph", str(obstacle), None)


def _lockstep_stager(
    code: StageCode, jit: bool | None, lockstep: int | None
) -> LockstepStager | None:
    """Returns the backend's, if it has one and lockstep is wanted."""
    if lockstep is False or jit is False or len(code.backends) != 1:
        return None
    backend = code.plugins.backends[min(code.backends)].backend
    if not hasattr(backend, "lockstep_stager"):
        return None
    stager: LockstepStager = backend.lockstep_stager()
    return stager if lockstep or stager.on_accelerator else None


def _plan_lockstep(
    stage: Stage,
    code: StageCode,
    stager: LockstepStager,
    shards: int,
    jit: bool | None,
    lockstep: int | None,
) -> Plan:
    _stager_factory(code)
    if not stage.count:
        raise CannotStageError("there are no clients")
    if not lockstep:
        _check_worth_vectorising(stage)
    _check_zero(stage, code)
    column = _column(code, values.Zipped(stage.columns, stage.count))
    _check_jit(code, column, jit)
    _fix_shapes(column, stage.count, _LARGEST_RAGGED_BATCH[True])
    bytes_before = column.bytes_before(np.arange(stage.count + 1))
    lanes = None if lockstep is True else lockstep
    capacity = lockstep_capacity(code, column, np.diff(bytes_before).max(), lanes)
    key = ("lockstep", capacity, *(s.sizes for s in column.parts() if isinstance(s, Sequences)))
    loop = _loop(code, key, lambda: compile_lockstep(code, stager, column, capacity))
    runner = functools.partial(Lockstep, stage, code, column, bytes_before, capacity, loop, stager)
    why = "`lockstep` is on" if lockstep else "the backend has an accelerator"
    reason = f"{why}, and it takes up to {capacity.clients} clients at once"
    return Plan("lockstep", reason, runner, _even(stage.count, min(shards, stage.count)), False)


def _capacity(code: StageCode, bytes_before: Array) -> Capacity:
    kept = sum(elements_in(leaf) * leaf.dtype.itemsize for leaf in tensor_leaves(code.types.kept))
    clients = max(1, min(_CALL_CLIENTS, _CALL_BYTES // max(1, kept)))
    return Capacity(_CALL_BYTES, clients).fitting(np.diff(bytes_before).max())


def _check_jit(code: StageCode, column: Column, jit: bool | None) -> None:
    """Raises if there can be no machine code, whatever the data."""
    if jit is False:
        raise CannotStageError("`jit` is off")
    known = is_static(code.shared_type) and is_static(code.types.total)
    if not known or any(isinstance(part, Ragged) for part in column.parts()):
        raise CannotStageError("a value outside any sequence has an unknown size")


def _fix_shapes(column: Column, clients: int, largest_ragged: int) -> int:
    """Gives each sequence batch sizes that later cohorts should fit too. Returns how many."""
    parts = list(column.parts())
    for sequence in parts:
        if not isinstance(sequence, Sequences) or (batches := sequence.batch_sizes()) is None:
            continue
        distinct, counts = np.unique(batches, return_counts=True)
        sizes = tuple(distinct.tolist())
        # Short batches that many clients have in common come from an even split, and will recur.
        settled = len(sizes) == 1 or (
            len(sizes) <= _MOST_SETTLED_SIZES
            and counts[:-1].min(initial=clients) >= max(3, clients / 3)
        )
        if not sizes or sizes[0] == 0 or not (settled or sizes[-1] <= largest_ragged):
            raise CannotStageError("its batches have too many sizes, or an empty one")
        sequence.specialize(sizes if settled else tuple(range(1, sizes[-1] + 1)), batches)
    return sum(len(part.sizes or ()) for part in parts if isinstance(part, Sequences))


_loops: weakref.WeakKeyDictionary[StageCode, dict[Hashable, Loop]] = weakref.WeakKeyDictionary()
_compiling = threading.Lock()


def _loop(code: StageCode, key: Hashable, compile_it: Callable[[], Any]) -> Loop:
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

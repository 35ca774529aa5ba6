"""Chooses how one call of a stage runs.

The choice follows from the code and the shapes of the data, never from timings, so the same call
gives the same bits each time.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import Type, values
from fedplug.extend import CannotStageError, Effect, LockstepStager
from fedplug.types import is_made_of, is_static, tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled import batch_sizes, sharding
from fedplug_strategies.compiled.analysis import StageCode, analyse
from fedplug_strategies.compiled.fused import Fused, cached_loop
from fedplug_strategies.compiled.lockstep import Lockstep, lockstep_capacity
from fedplug_strategies.compiled.lockstep_program import compile_lockstep
from fedplug_strategies.compiled.packing import Column, Ragged, Sequences, column_of
from fedplug_strategies.compiled.runners import Interpreted, Runner, Vectorised, elements_in
from fedplug_strategies.compiled.shard_loop import Capacity, compile_loop
from fedplug_strategies.compiled.stage import Stage

# One backend call takes at most this much, which bounds its memory.
_CALL_BYTES = 1 << 24
_CALL_CLIENTS = 1 << 14
# Machine code takes up to seconds to make, which a call of fewer loop steps would not repay. But a
# stage that is sent a model is a round, which will be called again, with cohorts of other sizes.
_JIT_STEPS, _JIT_STEPS_PER_BRANCH, _MODEL_ELEMENTS = 150, 40, 1000
# Compiling a payload's call costs about as much as interpreting it for this many steps. That
# is worth saving only in a long stage, since later calls reuse the loop.
_LONG_STAGE_STEPS, _LONG_STAGE_CALLS = 16, 100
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


def _plan_in_turn(
    stage: Stage, code: StageCode, cores: int, shards: int | None, jit: bool | None
) -> Plan:
    parallel = bool(code.backends) and code.effect is not Effect.UNKNOWN
    even = sharding.even(
        stage.count, max(1, min(stage.count, shards or (cores if parallel else 1)))
    )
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
    column, stager = _column(code, ()), make_stager()
    try:
        _check_jit(code, column, jit)
    except CannotStageError as obstacle:
        if stager.needs_static:
            raise
        cached_loop(code, None, lambda: compile_loop(code, make_stager(), column, None))
        return ["graph"], str(obstacle)
    conditions = []
    if any(isinstance(part, Sequences) for part in column.parts()):
        largest = batch_sizes.LARGEST_RAGGED_BATCH[stager.needs_static]
        padded = "can be padded, or " if hasattr(stager, "bounded") else ""
        conditions.append(f"its batch sizes {padded}are a few that recur or none above {largest}")
    if not jit and (steps := _steps_to_repay(code, 1)):
        conditions.append(f"its clients and their batches number at least {steps}")
    reason = f"it is jit if {', and '.join(conditions)}" if conditions else "its shapes are fixed"
    return ["jit"] if stager.needs_static else ["jit", "graph"], reason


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
        backend = code.plugins.backends[min(code.backends)].backend
        whole = not code.hands_over_sequences
        drained = backend.drain(sequences, element, whole) if hasattr(backend, "drain") else None
        if drained is None and not whole:
            raise CannotStageError("a payload takes a lazy sequence, which may be endless")
        try:
            return values.as_nested(sequences) if drained is None else drained
        except Exception as error:  # The interpreter will meet it again, and name the client.
            raise CannotStageError(f"a sequence could not be read: {error}") from error

    return column_of(rows, code.column_type, code.read_paths, read_lazy)


def _plan_fused(
    stage: Stage, code: StageCode, cores: int, shards: int | None, jit: bool | None
) -> Plan:
    make_stager = _stager_factory(code)
    if not stage.count:
        raise CannotStageError("there are no clients")
    column = _column(code, values.Zipped(stage.columns, stage.count))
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

    threads = min(stage.count, shards or cores)
    bounds = sharding.balanced(bytes_before, steps_before, threads, exactly=shards is not None)
    stager, steps = make_stager(), math.inf if jit else steps_before[-1]

    def fused(reason: str, fixed: Capacity | None, pads: bool = False) -> Plan:
        key = fixed and (fixed, pads, *(sequence.sizes for sequence in sequences))
        loop = cached_loop(
            code, key, lambda: compile_loop(code, make_stager(), column, fixed, pads)
        )
        spare = 1 if fixed else 1 << (max(1, cores // threads).bit_length() - 1)
        runner = functools.partial(
            Fused, stage, code, column, bytes_before, capacity, loop, bool(fixed), spare
        )
        return Plan("jit" if fixed else "graph", reason, runner, bounds, True)

    def jitted(branches: int, pads: bool) -> Plan:
        if steps < _steps_to_repay(code, branches):
            raise CannotStageError("it has too little work to repay machine code")
        padded = pads and any(len(sequence.sizes or ()) > 1 for sequence in sequences)
        reason = "its short batches are padded" if padded else "its shapes are fixed"
        return fused(reason, capacity, padded)

    # What rules out padding says more than that there are too many sizes to do without it.
    not_padded = None
    try:
        _check_jit(code, column, jit)
        if hasattr(stager, "bounded"):
            try:
                batch_sizes.pad(column)
                return jitted(1, pads=True)
            except CannotStageError as obstacle:
                not_padded = str(obstacle)
        return jitted(batch_sizes.branch(column, stage.count, stager.needs_static), pads=False)
    except CannotStageError as obstacle:
        if stager.needs_static:
            raise
        for sequence in sequences:
            sequence.sizes = None
        return fused(not_padded or str(obstacle), None)


def _steps_to_repay(code: StageCode, branches: int) -> int:
    if branches <= 1 and elements_in(code.shared_type) >= _MODEL_ELEMENTS:
        return 0
    return _JIT_STEPS + _JIT_STEPS_PER_BRANCH * max(0, branches - 1)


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
    batch_sizes.branch(column, stage.count, needs_static=True)
    bytes_before = column.bytes_before(np.arange(stage.count + 1))
    lanes = None if lockstep is True else lockstep
    capacity = lockstep_capacity(code, column, np.diff(bytes_before).max(), lanes)
    key = ("lockstep", capacity, *(s.sizes for s in column.parts() if isinstance(s, Sequences)))
    loop = cached_loop(code, key, lambda: compile_lockstep(code, stager, column, capacity))
    runner = functools.partial(Lockstep, stage, code, column, bytes_before, capacity, loop, stager)
    why = "`lockstep` is on" if lockstep else "the backend has an accelerator"
    reason = f"{why}, and it takes up to {capacity.clients} clients at once"
    return Plan(
        "lockstep", reason, runner, sharding.even(stage.count, min(shards, stage.count)), False
    )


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

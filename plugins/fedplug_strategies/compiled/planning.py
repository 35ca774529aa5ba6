"""Chooses how one call of a stage runs.

The choice follows from the code and the shapes of the data, never from timings, so the same call
gives the same bits each time.
"""

import functools
import math
from collections.abc import Callable

import attrs
import numpy as np

from fedplug import values
from fedplug.extend import CannotStageError, Effect, LockstepStager
from fedplug.types import tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled import batch_sizes, conditions, sharding
from fedplug_strategies.compiled.analysis import StageCode, analyse
from fedplug_strategies.compiled.conditions import FEWEST_VECTOR_CLIENTS, LONG_STAGE_STEPS
from fedplug_strategies.compiled.fused import Fused, cached_loop
from fedplug_strategies.compiled.lockstep import Lockstep, lockstep_capacity
from fedplug_strategies.compiled.lockstep_program import compile_lockstep
from fedplug_strategies.compiled.options import Options
from fedplug_strategies.compiled.packing import Column, Sequences, column_of
from fedplug_strategies.compiled.reading import with_sequences_read
from fedplug_strategies.compiled.runners import Interpreted, Runner, Vectorised, elements_in
from fedplug_strategies.compiled.shard_loop import Capacity, compile_loop
from fedplug_strategies.compiled.stage import Stage

# One backend call takes at most this much, which bounds its memory.
_CALL_BYTES = 1 << 24
_CALL_CLIENTS = 1 << 14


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


def plan(stage: Stage, options: Options) -> Plan:
    """Returns the fastest way to run `stage` that gives the reference's results."""
    code = analyse(stage)
    not_lockstep = ""
    try:
        if conditions.is_vectorisable(code):
            return _plan_vectorised(stage, code, options)
        _check_fusable(stage, code)
        stage = with_sequences_read(stage, code)
        if (stager := conditions.lockstep_stager(code, options)) is not None:
            try:
                return _plan_lockstep(stage, code, stager, options)
            except CannotStageError as obstacle:
                not_lockstep = f"; not in lockstep, since {obstacle}"
        chosen = _plan_fused(stage, code, options)
    except CannotStageError as obstacle:
        chosen = _plan_interpreted(stage, code, options, str(obstacle))
    return attrs.evolve(chosen, reason=chosen.reason + not_lockstep) if not_lockstep else chosen


def _plan_interpreted(stage: Stage, code: StageCode, options: Options, reason: str) -> Plan:
    parallel = bool(code.backends) and code.effect is not Effect.UNKNOWN
    bounds = sharding.even(stage.count, options.shards or (options.cores if parallel else 1))
    return Plan(
        "interpreted", reason, functools.partial(Interpreted, stage, code), bounds, parallel
    )


def _plan_vectorised(stage: Stage, code: StageCode, options: Options) -> Plan:
    _check_worth_vectorising(stage)
    _check_zero(stage, code)
    runner = functools.partial(Vectorised, stage, code)
    bounds = sharding.even(stage.count, options.shards or 1)
    return Plan("vectorised", "its kernels are element-wise", runner, bounds, False)


def _check_fusable(stage: Stage, code: StageCode) -> None:
    conditions.stager_factory(code)
    if not stage.count:
        raise CannotStageError("there are no clients")


def _column(stage: Stage, code: StageCode) -> Column:
    return column_of(values.Zipped(stage.columns, stage.count), code.column_type, code.read_paths)


def _check_worth_vectorising(stage: Stage) -> None:
    if stage.count < FEWEST_VECTOR_CLIENTS:
        raise CannotStageError(f"it has fewer than {FEWEST_VECTOR_CLIENTS} clients to vectorise")


def _check_zero(stage: Stage, code: StageCode) -> None:
    # Every client starts from the zero, so one that is no identity would count many times over.
    zeros = stage.zero, stage.merge(stage.zero, stage.zero)
    if not all(map(np.array_equal, *(values.flatten(zero, code.types.total) for zero in zeros))):
        raise CannotStageError("a `zero` is not the identity of its `merge`")


def _plan_fused(stage: Stage, code: StageCode, options: Options) -> Plan:
    cores, shards, jit = options.cores, options.shards, options.jit
    make_stager = conditions.stager_factory(code)
    column = _column(stage, code)
    sequences = [part for part in column.parts() if isinstance(part, Sequences)]
    if code.stacks_sequences and not all(np.diff(s.offsets).all() for s in sequences):
        raise CannotStageError("a kernel takes an empty sequence, on which backends disagree")
    clients = np.arange(stage.count + 1)
    bytes_before = column.bytes_before(clients)
    steps_before = sum((sequence.offsets for sequence in sequences), clients)
    if conditions.is_long(code, jit) and steps_before[-1] < LONG_STAGE_STEPS:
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
        if steps < conditions.steps_to_repay(code, branches):
            raise CannotStageError("it has too little work to repay machine code")
        padded = pads and any(len(sequence.sizes or ()) > 1 for sequence in sequences)
        reason = "its short batches are padded" if padded else "its shapes are fixed"
        return fused(reason, capacity, padded)

    # What rules out padding says more than that there are too many sizes to do without it.
    not_padded = None
    try:
        conditions.check_jit(code, column, jit)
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


def _plan_lockstep(stage: Stage, code: StageCode, stager: LockstepStager, options: Options) -> Plan:
    lockstep = options.lockstep
    if not lockstep:
        _check_worth_vectorising(stage)
    _check_zero(stage, code)
    column = _column(stage, code)
    conditions.check_jit(code, column, options.jit)
    batch_sizes.branch(column, stage.count, needs_static=True)
    bytes_before = column.bytes_before(np.arange(stage.count + 1))
    lanes = None if lockstep is True else lockstep
    capacity = lockstep_capacity(code, column, np.diff(bytes_before).max(), lanes)
    key = ("lockstep", capacity, *(s.sizes for s in column.parts() if isinstance(s, Sequences)))
    loop = cached_loop(code, key, lambda: compile_lockstep(code, stager, column, capacity))
    runner = functools.partial(Lockstep, stage, code, column, bytes_before, capacity, loop, stager)
    why = "`lockstep` is on" if lockstep else "the backend has an accelerator"
    reason = f"{why}, and it takes up to {capacity.clients} clients at once"
    return Plan("lockstep", reason, runner, sharding.even(stage.count, options.shards or 1), False)


def _capacity(code: StageCode, bytes_before: Array) -> Capacity:
    kept = sum(elements_in(leaf) * leaf.dtype.itemsize for leaf in tensor_leaves(code.types.kept))
    clients = max(1, min(_CALL_CLIENTS, _CALL_BYTES // max(1, kept)))
    return Capacity(_CALL_BYTES, clients).fitting(np.diff(bytes_before).max())

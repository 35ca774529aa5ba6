"""Asks the planner how a stage would run, from what is known before anything has."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fedplug import Type, ir, values
from fedplug.extend import CannotStageError, Draws
from fedplug.types import is_static, storage_dtype, tensor_leaves
from fedplug.values import PerClient
from fedplug_strategies.compiled import batch_sizes, conditions
from fedplug_strategies.compiled.analysis import StageCode, analyse
from fedplug_strategies.compiled.conditions import FEWEST_VECTOR_CLIENTS, LONG_STAGE_STEPS
from fedplug_strategies.compiled.fused import cached_loop
from fedplug_strategies.compiled.options import Options
from fedplug_strategies.compiled.packing import Sequences, column_of
from fedplug_strategies.compiled.planning import plan
from fedplug_strategies.compiled.shard_loop import compile_loop
from fedplug_strategies.compiled.stage import Stage


def forecast(
    call: Any, count: int | None, known: Callable[[ir.Node], Any], options: Options
) -> tuple[str, str]:
    """Returns the mode of a call of a stage or, if the data decides, the choices; and why."""
    given, work, zero, accumulate, merge = (ir.element(call.argument, i) for i in range(5))
    specs: Sequence[Any] = given.type_signature.children()
    inputs = [
        _input(known(ir.element(given, index)), spec, count or 0)
        for index, spec in enumerate(specs)
    ]
    functions = known(work), known(accumulate), known(merge)
    stage = Stage(
        tuple(inputs), functions[0], known(zero), *functions[1:], count or 0, Draws.of_call()
    )
    code = analyse(stage)
    missing = count is None or any(column is None for column in stage.columns)
    if _tries_merge(code, options):
        operands = [(stage.zero, code.types.total)]
        operands += [(stage.merge.captured[name], t) for name, t in code.captures[2].items()]
        missing |= any(leaf is None for pair in operands for leaf in values.flatten(*pair))
    if missing:
        return _outlook(code, options)
    chosen = plan(stage, options)
    if (groups := len(chosen.bounds) - 1) > 1:
        return chosen.mode, f"{chosen.reason}; it runs in {groups} shards"
    return chosen.mode, chosen.reason


def _input(value: Any, spec: Any, count: int) -> Any:
    if spec.all_equal or value is not None:
        return value
    return PerClient(_blank_rows(spec.member, count) if is_static(spec.member) else None)


def _blank_rows(spec: Type, count: int) -> Sequence[Any]:
    """The planner reads only shapes, so these stand for any rows. They take no memory."""
    blanks = (
        np.broadcast_to(
            np.zeros((), storage_dtype(leaf.dtype)), (count, *(n or 0 for n in leaf.shape or ()))
        )
        for leaf in tensor_leaves(spec)
    )
    return values.unstack(values.unflatten(blanks, spec), spec, count)


def _outlook(code: StageCode, options: Options) -> tuple[str, str]:
    """Returns the modes that `plan` may choose for this code, and what in the data decides."""
    modes, reason = _outlook_in_turn(code, options.jit)
    if "jit" not in modes or conditions.lockstep_stager(code, options) is None:
        return modes, reason
    enough = "" if options.lockstep else f"it has {FEWEST_VECTOR_CLIENTS} or more clients, "
    return f"lockstep, {modes}", (
        f"it is in lockstep if {enough}its batches would allow jit, each `zero` is the identity of "
        f"its `merge` and the backend can vectorise it; otherwise {reason}"
    )


def _tries_merge(code: StageCode, options: Options) -> bool:
    """Tells whether `plan` may call `merge` on `zero`, and so needs their values."""
    return conditions.is_vectorisable(code) or conditions.lockstep_stager(code, options) is not None


def _outlook_in_turn(code: StageCode, jit: bool | None) -> tuple[str, str]:
    if conditions.is_vectorisable(code):
        return "vectorised or interpreted", (
            f"its kernels are element-wise, so it is vectorised if there are at least "
            f"{FEWEST_VECTOR_CLIENTS} clients and each `zero` is the identity of its `merge`"
        )
    try:
        modes, reason = _fused_outlook(code, jit)
    except CannotStageError as obstacle:
        return "interpreted", str(obstacle)
    exceptions = ["a sequence is lazy"] if code.hands_over_sequences else []
    if conditions.is_long(code, jit):
        exceptions.append(f"its clients and their batches number under {LONG_STAGE_STEPS}")
    if modes[0] == "jit":
        exceptions.append("the backend cannot compile it")
    if not exceptions:
        return modes[0], reason
    return (
        f"{', '.join(modes)} or interpreted",
        f"{reason}; it is interpreted if {', or if '.join(exceptions)}",
    )


def _fused_outlook(code: StageCode, jit: bool | None) -> tuple[list[str], str]:
    make_stager = conditions.stager_factory(code)
    column, stager = column_of((), code.column_type, code.read_paths), make_stager()
    try:
        conditions.check_jit(code, column, jit)
    except CannotStageError as obstacle:
        if stager.needs_static:
            raise
        cached_loop(code, None, lambda: compile_loop(code, make_stager(), column, None))
        return ["graph"], str(obstacle)
    needs = []
    if any(isinstance(part, Sequences) for part in column.parts()):
        largest = batch_sizes.LARGEST_RAGGED_BATCH[stager.needs_static]
        padded = "can be padded, or " if hasattr(stager, "bounded") else ""
        needs.append(f"its batch sizes {padded}are a few that recur or none above {largest}")
    if not jit and (steps := conditions.steps_to_repay(code, 1)):
        needs.append(f"its clients and their batches number at least {steps}")
    reason = f"it is jit if {', and '.join(needs)}" if needs else "its shapes are fixed"
    return ["jit"] if stager.needs_static else ["jit", "graph"], reason

"""Asks the planner how a stage would run, from what is known before anything has."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fedplug import Type, ir, values
from fedplug.extend import Draws
from fedplug.types import is_static, storage_dtype, tensor_leaves
from fedplug.values import PerClient
from fedplug_strategies.compiled.analysis import analyse
from fedplug_strategies.compiled.planning import outlook, plan, tries_merge
from fedplug_strategies.compiled.stage import Stage


def forecast(
    call: Any,
    count: int | None,
    known: Callable[[ir.Node], Any],
    cores: int,
    shards: int | None,
    jit: bool | None,
    lockstep: int | None,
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
    if tries_merge(code, jit, lockstep):
        operands = [(stage.zero, code.types.total)]
        operands += [(stage.merge.captured[name], t) for name, t in code.captures[2].items()]
        missing |= any(leaf is None for pair in operands for leaf in values.flatten(*pair))
    if missing:
        return outlook(code, jit, lockstep)
    chosen = plan(stage, cores, shards, jit, lockstep)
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

"""Applies a kernel to each tensor of its operands."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import ir
from fedplug.executors.namespace import NUMPY
from fedplug.registry.protocols import Engine
from fedplug.registry.records import Kernel, spread
from fedplug.types import (
    FunctionType,
    SequenceType,
    Signature,
    StructType,
    TensorType,
    Type,
    tensor_leaves,
)
from fedplug.values import flatten, unflatten


@attrs.frozen
class _Plan:
    """For each call of the kernel, the position of each operand's tensor among all the leaves."""

    operand_types: tuple[Type, ...]
    calls: list[list[int]]
    outputs: list[TensorType]


@functools.lru_cache(maxsize=1024)
def _plan(kernel: Kernel, signature: Signature, spec: FunctionType) -> _Plan:
    operands = spread(kernel.function, signature, spec.parameter, leading=1)
    stacked = [
        operand.element if isinstance(operand, SequenceType) else operand for operand in operands
    ]
    starts = np.cumsum([0, *(len(tensor_leaves(operand)) for operand in stacked)]).tolist()
    return _Plan(operands, _pair_up(stacked, starts[:-1]), tensor_leaves(spec.result))


def _pair_up(types: Sequence[Type], starts: list[int]) -> list[list[int]]:
    """Walks structs in step. An operand that is already a tensor goes with every element."""
    widths = {len(spec) for spec in types if isinstance(spec, StructType)}
    if not widths:
        return [starts]
    if len(widths) > 1:
        raise TypeError(f"A kernel's operands differ in structure: {', '.join(map(str, types))}.")
    calls = []
    for index in range(widths.pop()):
        parts = [spec[index] if isinstance(spec, StructType) else spec for spec in types]
        calls += _pair_up(parts, starts)
        starts = [
            start + (len(tensor_leaves(part)) if isinstance(spec, StructType) else 0)
            for start, spec, part in zip(starts, types, parts, strict=True)
        ]
    return calls


def _call(kernel: Kernel, xp: Any, operands: list[Any]) -> Any:
    """An operand may be the caller's array, or every client's, so `x += 1` must not change it."""
    if xp is not NUMPY:
        return kernel.function(xp, *map(xp.asarray, operands))
    try:
        return kernel.function(xp, *map(_read_only, operands))
    except ValueError as error:
        if "read-only" not in str(error):
            raise
    return kernel.function(xp, *map(copy.copy, operands))


def _read_only(operand: Any) -> Any:
    if type(operand) is np.ndarray:
        operand = operand.view()
        operand.setflags(write=False)
    return operand


def apply_kernel(
    kernel: Kernel, signature: Signature, node: ir.Intrinsic, argument: Any, engine: Engine
) -> Any:
    """Calls `node`. A kernel that returns a tuple gives a struct of whole results."""
    spec = node.type_signature
    spec = spec if isinstance(spec, FunctionType) else FunctionType(None, spec)
    plan = _plan(kernel, signature, spec)
    tensors: list[Any] = []
    operands = spread(kernel.function, signature, argument, leading=1)
    for operand, operand_type in zip(operands, plan.operand_types, strict=True):
        if isinstance(operand_type, SequenceType):
            tensors += flatten(engine.stack(operand, operand_type.element), operand_type.element)
        else:
            tensors += flatten(operand, operand_type)
    # Backends give infinities and NaNs in silence, and so must NumPy.
    with np.errstate(all="ignore"):
        outputs = [_call(kernel, engine.xp, [tensors[i] for i in call]) for call in plan.calls]
    if outputs and isinstance(outputs[0], tuple):
        outputs = [output for part in zip(*outputs, strict=True) for output in part]
    try:
        if len(outputs) != len(plan.outputs):
            raise TypeError(f"it gave {len(outputs)} tensors, and several go in a tuple")
        return unflatten(list(map(engine.conform, outputs, plan.outputs)), spec.result)
    except TypeError as error:
        raise TypeError(f"The kernel {node.uri} did not give {spec.result}: {error}.") from None

"""Applies a kernel to each tensor of its operands."""

import copy
import functools
from collections.abc import Callable, Sequence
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
class TypedKernel:
    """A kernel at one type, with all that follows from the type worked out."""

    _kernel: Kernel
    _uri: str
    _result_type: Type
    # Whether the operands are the argument's elements, as opposed to the whole of it.
    _spreads: bool
    _operand_types: tuple[Type, ...]
    # For each call of the kernel, the position of each operand's tensor among all the leaves.
    _calls: list[list[int]]
    _outputs: list[TensorType]

    def __call__(self, argument: Any, engine: Engine) -> Any:
        """A kernel that returns a tuple gives a struct of whole results."""
        tensors: list[Any] = []
        operands = argument if self._spreads else (argument,)
        for operand, spec in zip(operands, self._operand_types, strict=False):
            if type(spec) is TensorType:
                tensors.append(operand)
            elif type(spec) is SequenceType:
                tensors += flatten(engine.stack(operand, spec.element), spec.element)
            else:
                tensors += flatten(operand, spec)
        outputs = self._apply(engine.xp, tensors)
        if outputs and isinstance(outputs[0], tuple):
            outputs = [output for part in zip(*outputs, strict=True) for output in part]
        try:
            if len(outputs) != len(self._outputs):
                raise TypeError(f"it gave {len(outputs)} tensors, and several go in a tuple")
            return unflatten(list(map(engine.conform, outputs, self._outputs)), self._result_type)
        except TypeError as error:
            raise TypeError(
                f"The kernel {self._uri} did not give {self._result_type}: {error}."
            ) from None

    # Backends give infinities and NaNs in silence, and so must NumPy.
    @np.errstate(all="ignore")
    def _apply(self, xp: Any, tensors: list[Any]) -> list[Any]:
        """A tensor may be the caller's array, or every client's, so `x += 1` must not change it."""
        if xp is not NUMPY:
            return self._each(xp, tensors, xp.asarray)
        try:
            return self._each(xp, tensors, _read_only)
        except ValueError:
            pass  # It may have written to one. If not, it raises the same error for the copies.
        return self._each(xp, tensors, copy.copy)

    def _each(self, xp: Any, tensors: list[Any], given: Callable[[Any], Any]) -> list[Any]:
        function, tensor = self._kernel.function, tensors.__getitem__
        return [function(xp, *map(given, map(tensor, call))) for call in self._calls]


@functools.lru_cache(maxsize=1024)
def typed_kernel(kernel: Kernel, signature: Signature, node: ir.Intrinsic) -> TypedKernel:
    """Returns the kernel at the type of `node`."""
    spec = node.type_signature
    spec = spec if isinstance(spec, FunctionType) else FunctionType(None, spec)
    operands = spread(kernel.function, signature, spec.parameter, leading=1)
    spreads = bool(operands) and operands[0] is not spec.parameter
    stacked = [
        operand.element if isinstance(operand, SequenceType) else operand for operand in operands
    ]
    starts = np.cumsum([0, *(len(tensor_leaves(operand)) for operand in stacked)]).tolist()
    calls, outputs = _pair_up(stacked, starts[:-1]), tensor_leaves(spec.result)
    return TypedKernel(kernel, node.uri, spec.result, spreads, operands, calls, outputs)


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


def _read_only(operand: Any) -> Any:
    if type(operand) is np.ndarray:
        operand = operand.view()
        operand.setflags(write=False)
    return operand

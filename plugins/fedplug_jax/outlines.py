"""Reads how large a payload's StableHLO would become, without compiling any of it."""

import math
from typing import Any

import numpy as np
from jax.extend.mlir import ir as mlir
from jax.interpreters.mlir import make_ir_context

from fedplug import ir
from fedplug.ir.limits import MOST_DEPTH
from fedplug.ir.outlines import Outline, Routine
from fedplug.types.shapes import check_declared_shape
from fedplug_jax import hlo
from fedplug_jax.programs import read_program
from fedplug_jax.safety import examine


def outline(payload: ir.Compiled) -> Outline:
    """Returns a routine for each function. Damage, or a size past the limits, is a ValueError."""
    with make_ir_context():
        if (module := _module(payload)) is None:
            return {}
        examine(module)  # `load` does this next, in a process that must not crash.
        functions = (op.operation for op in module.body if "sym_name" in op.attributes)
        return {mlir.StringAttr(op.attributes["sym_name"]).value: _routine(op) for op in functions}


def _module(payload: ir.Compiled) -> Any:
    if payload.backend != "xla":
        exported = read_program(payload).exported
        return exported and exported.mlir_module(serialized=False)
    try:
        return hlo.read_module(payload)
    except MemoryError:
        raise
    except Exception:  # What cannot be converted can never run, and a call says why.
        return None


def _routine(function: Any) -> Routine:
    routine, pending = Routine(), [(function, 0)]
    while pending:
        op, depth = pending.pop()
        if depth > MOST_DEPTH:
            raise ValueError(f"A payload is nested too deeply: the limit is {MOST_DEPTH} levels.")
        blocks = (block for region in op.regions for block in region)
        pending += [(inner.operation, depth + 1) for block in blocks for inner in block]
        routine.ops += 1
        size = sum(_bytes_in_memory(result.type) for result in op.results)
        routine.constant_bytes += size if op.name.endswith(".constant") else 0
        for index in range(len(op.attributes)):
            routine.calls += _symbols(op.attributes[index].attr)
    return routine


def _symbols(attribute: Any) -> list[str]:
    parts = attribute if isinstance(attribute, mlir.ArrayAttr) else [attribute]
    return [part.value for part in parts if isinstance(part, mlir.FlatSymbolRefAttr)]


def _bytes_in_memory(spec: Any) -> int:
    if not isinstance(spec, mlir.RankedTensorType):
        return 0
    shape = tuple(None if size < 0 else size for size in spec.shape)
    check_declared_shape(shape)
    bits: int = getattr(spec.element_type, "width", np.dtype(np.complex128).itemsize * 8)
    return math.prod(size or 0 for size in shape) * math.ceil(bits / 8)

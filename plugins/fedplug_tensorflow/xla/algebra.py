"""Builds terms, each in the form that XLA runs fastest on a CPU."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from . import ops, padding
from .terms import Term, constant, make


def term(op: str, *inputs: Term, **settings: Any) -> Term:
    """Returns an op's first output."""
    return apply(op, inputs, settings)[0]


def apply(op: str, inputs: Sequence[Term], settings: dict[str, Any]) -> list[Term]:
    """Returns an op's outputs."""
    simpler = _simplified(op, inputs, settings)
    return padding.apply(op, inputs, settings) if simpler is None else [simpler]


def shape_of(value: Term, dtype: Any = tf.int32) -> Term:
    return padding.measured(value, tuple, dtype)


def everywhere(flags: Term) -> Term:
    """Returns whether all entries are true."""
    return term("All", flags, constant(range(len(flags.shape))), keep_dims=False)


def flattened(value: Term) -> Term:
    """Returns a matrix with the same last axis."""
    return term("Reshape", value, constant([-1, value.shape[-1]]))


def _simplified(op: str, inputs: Sequence[Term], settings: dict[str, Any]) -> Term | None:
    first = inputs[0]
    match op:
        case "Shape":
            return shape_of(first, settings["out_type"])
        case "Size":
            return padding.measured(first, math.prod, settings["out_type"])
        case "Rank":
            return constant(len(first.shape))
        case "AddN":
            return functools.reduce(functools.partial(term, "AddV2"), inputs)
        case "EnsureShape":
            make(op, inputs, settings)
            return first
        case "Cast" if first.dtype == settings["DstT"]:
            return first
        case "BroadcastTo" | "Reshape" if inputs[1] == shape_of(first, inputs[1].dtype):
            return first
        case "OneHot" if first.dtype.size < 4:  # XLA would count the classes in that type.
            return term(op, term("Cast", first, DstT=tf.int32), *inputs[1:], **settings)
        case "MatMul":
            return _product(inputs[0], inputs[1], settings["transpose_a"], settings["transpose_b"])
        case "BatchMatMulV2" if len(inputs[1].shape) == 2 and not settings["adj_x"]:
            return _stacked_product(inputs[0], inputs[1], settings["adj_y"])
    if op in ops.REDUCTIONS:
        return _reduction(op, first, inputs[1], settings["keep_dims"])
    turned = next(filter(is_turned, inputs), None) if op in ops.ELEMENTWISE else None
    if turned and all(value.shape in ((), turned.shape) for value in inputs):
        return turn(term(op, *(turn(x) if x.shape else x for x in inputs), **settings))
    return None


def _reduction(op: str, value: Term, axes: Term, keep_dims: bool) -> Term | None:
    if not axes.is_constant:
        return None
    chosen = sorted(axis % max(1, len(value.shape)) for axis in axes.full.value.reshape(-1))
    if not chosen:
        return value
    if is_turned(value) and len(chosen) == 2:
        return term(op, turn(value), axes, keep_dims=keep_dims)
    if op == "Mean" and value.is_padded and value.dtype in (tf.float32, tf.float64):
        count = padding.measured(value, lambda shape: math.prod(shape[a] for a in chosen), tf.int32)
        total = term("Sum", value, axes, keep_dims=keep_dims)
        return term("RealDiv", total, term("Cast", count, DstT=value.dtype))
    # The gradient of a matrix that multiplied a stack is one product, not a stack of them.
    if op == "Sum" and chosen == list(range(len(value.shape) - 2)) and _is_stack_gradient(value):
        left, right = map(flattened, value.node.inputs)
        total, ones = _product(left, right, True, False), [1] * len(chosen) * keep_dims
        return term("Reshape", total, constant([*ones, *total.shape]))
    return None


def _is_stack_gradient(value: Term) -> bool:
    node = value.node
    if node.op != "BatchMatMulV2" or 0 in value.shape:
        return False
    left, right = node.inputs
    plain = left.shape[:-1] == right.shape[:-1] and value.shape[-2:] == value.single.shape[-2:]
    return plain and node.settings["adj_x"] and not node.settings["adj_y"]


def is_turned(value: Term) -> bool:
    """Tells whether a matrix is held transposed, because its rows are too short to fill vectors."""
    return _is_narrow(value.shape) and _is_transpose(value) and not value.batch


def _is_transpose(value: Term) -> bool:
    return value.node.op == "Transpose" and value.node.inputs[1].value == [1, 0]


def _is_narrow(shape: Sequence[int]) -> bool:
    return len(shape) == 2 and shape[1] <= 16 and shape[0] >= 64


def turn(matrix: Term) -> Term:
    """Returns the transpose."""
    if _is_transpose(matrix):
        return matrix.node.inputs[0]
    return term("Transpose", matrix, constant([1, 0]))


def opaque(value: Term) -> Term:
    """Returns `value` such that XLA computes it once, as it is, and fuses nothing across."""
    return term("XlaOptimizationBarrier", value)


def _product(left: Term, right: Term, turn_left: bool, turn_right: bool) -> Term:
    if turn_left and not turn_right and _is_narrow((left.shape[-1], right.shape[-1])):
        return turn(_product(right, left, True, False))
    if turn_right and _stays_while_loop_runs(right, left):
        right, turn_right = opaque(turn(right)), False
    settings = {"transpose_a": turn_left, "transpose_b": turn_right}
    return padding.apply("MatMul", [left, right], settings)[0]


def _stays_while_loop_runs(value: Term, other: Term) -> bool:
    return value.scopes.bit_length() < other.scopes.bit_length() and not value.is_padded


def _stacked_product(stack: Term, matrix: Term, turn_matrix: bool) -> Term | None:
    if matrix.is_padded or stack.shape[-1] != stack.single.shape[-1]:
        return None
    product = _product(flattened(stack), matrix, False, turn_matrix)
    shape = padding.measured(stack, lambda shape: (*shape[:-1], product.shape[1]), tf.int32)
    return term("Reshape", product, shape)

"""The checks that TensorFlow's kernels make and XLA's do not.

XLA clamps a bad index, gives NaN for a bad label, and may lose a NaN. Each such check is compiled
as a flag, which the caller tests.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from . import padding
from .algebra import everywhere, term
from .terms import Term, constant

_ORDERING = frozenset("ArgMax ArgMin Max Min Relu6".split())


def flags(op: str, inputs: Sequence[Term], settings: dict[str, Any]) -> list[Term]:
    """Returns scalars that are all true if XLA's `op` does what TensorFlow's would."""
    first, last = inputs[0], inputs[-1]
    match op:
        case "SparseSoftmaxCrossEntropyWithLogits":
            return within(last, _size(first, 1))
        case "SoftmaxCrossEntropyWithLogits":
            return [everywhere(term("IsFinite", first))]
        case "InTopKV2":
            return [everywhere(term("IsFinite", first)), *within(inputs[1], _size(first, 1))]
        case "GatherV2":
            return within(inputs[1], _size(first, last.value))
        case "UnsortedSegmentSum":
            return [everywhere(term("Less", inputs[1], term("Cast", last, DstT=inputs[1].dtype)))]
        case "Div" | "FloorDiv" | "FloorMod" if last.dtype.is_integer:
            return [_compared("NotEqual", last, 0)]
        case "Cast" if first.dtype.is_floating and (limits := settings["DstT"]).is_integer:
            wide = term("Cast", first, DstT=tf.float64)
            low, high = float(limits.min - 1), float(limits.max + 1)
            return [_compared("Greater", wide, low), _compared("Less", wide, high)]
        case "LeftShift" | "RightShift":
            return within(last, constant(8 * last.dtype.size))
        case "Pow" if last.dtype.is_integer:
            return within(last, constant(64))  # XLA reads six bits of the exponent.
    numbers = [value for value in inputs if op in _ORDERING and value.dtype.is_floating]
    return [everywhere(term("Equal", value, value)) for value in numbers]


def within(indices: Term, size: Term) -> list[Term]:
    """Returns the flag for indices into an axis of that size."""
    if indices.dtype not in (tf.int32, tf.int64):
        indices = term("Cast", indices, DstT=tf.int64)
    low = term("GreaterEqual", indices, constant(0, indices.dtype))
    high = term("Less", indices, term("Cast", size, DstT=indices.dtype))
    return [everywhere(term("LogicalAnd", low, high))]


def _size(value: Term, axis: int) -> Term:
    return padding.measured(value, lambda shape: shape[axis], tf.int32)


def _compared(op: str, value: Term, limit: float) -> Term:
    return everywhere(term(op, value, constant(limit, value.dtype)))

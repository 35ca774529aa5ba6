"""Floating-point ops whose XLA kernels differ from TensorFlow's at zero or NaN, written anew."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import ops

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _zero_without_gradient(op: str, y: Any, gradient: Any) -> Any:
    """No gradient goes back where none came, even through the root of zero."""
    return tf.where(tf.equal(gradient, 0), tf.zeros((), y.dtype), *ops.call(op, [y, gradient], {}))


def _selu_gradient(gradient: Any, y: Any) -> Any:
    return gradient * tf.where(
        y >= 0, tf.constant(_SELU_SCALE, y.dtype), y + _SELU_SCALE * _SELU_ALPHA
    )


AS_IN_TENSORFLOW: dict[str, Callable[..., Any]] = {
    "EluGrad": lambda gradient, y: tf.where(y < 0, gradient * (y + 1), gradient),
    "Maximum": lambda x, y: tf.where((x > y) | tf.not_equal(x, x), x, y),
    "Minimum": lambda x, y: tf.where((x < y) | tf.not_equal(x, x), x, y),
    "Relu": lambda x: tf.where(x <= 0, tf.zeros((), x.dtype), x),
    "Relu6Grad": lambda gradient, x: tf.where((x > 0) & (x < 6), gradient, gradient * 0),
    "ReluGrad": lambda gradient, x: tf.where(x > 0, gradient, gradient * 0),
    "SeluGrad": _selu_gradient,
    **{
        op: functools.partial(_zero_without_gradient, op)
        for op in ("ReciprocalGrad", "RsqrtGrad", "SqrtGrad")
    },
}

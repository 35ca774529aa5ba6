"""Norms of a struct of tensors, and the ways to hold it to one.

The maths is in float64, where the square of any float32 is finite. None of it branches, so that a
stage can run under XLA.
"""

import functools
import math
from typing import Any

import tensorflow as tf

import fedplug as fp

ORDERS = (1.0, 2.0, math.inf)


def wide(value: Any) -> Any:
    """Returns a struct in float64."""
    return fp.structure.map_structure(lambda x: tf.cast(x, tf.float64), value)


def nan_as(replacement: float, x: tf.Tensor) -> tf.Tensor:
    """Returns `x` with a number in place of each NaN."""
    return tf.where(tf.math.is_nan(x), tf.constant(replacement, x.dtype), x)


def norm_of(value: Any, order: float = 2.0) -> tf.Tensor:
    """Returns the norm of all the numbers in a struct. It is infinite if one is not finite."""
    sizes = [tf.abs(x) for x in fp.structure.flatten(wide(value))]
    zero = tf.zeros((), tf.float64)
    if order == math.inf:
        # Whether a maximum keeps a NaN depends on the kernel.
        peaks = (tf.reduce_max(nan_as(math.inf, x)) for x in sizes)
        return functools.reduce(tf.maximum, peaks, zero)
    total = sum((tf.reduce_sum(x if order == 1 else x * x) for x in sizes), zero)
    return nan_as(math.inf, total if order == 1 else tf.sqrt(total))


def zeroed_unless(keep: tf.Tensor, value: Any) -> Any:
    """Returns a struct, or zeros. Multiplying by 0 would keep its NaNs."""
    return fp.structure.map_structure(lambda x: tf.where(keep, x, tf.zeros_like(x)), value)


def within(norm: tf.Tensor, bound: tf.Tensor) -> tf.Tensor:
    """Tells whether a norm is finite and at most `bound`."""
    return tf.math.is_finite(norm) & (norm <= wide(bound))


def clipped(value: Any, norm: tf.Tensor, bound: tf.Tensor) -> Any:
    """Scales a struct down to at most the norm `bound`, or zeroes it if `norm` is infinite."""
    scale = tf.math.divide_no_nan(wide(bound), tf.maximum(norm, wide(bound)))
    scaled = fp.structure.map_structure(lambda x: tf.cast(wide(x) * scale, x.dtype), value)
    return zeroed_unless(tf.math.is_finite(norm), scaled)

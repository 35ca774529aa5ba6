"""Uniform random numbers. XLA draws TensorFlow's bits, but would make other numbers of them."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from fedplug.extend import CannotStageError

from .algebra import apply, opaque, term
from .terms import Term, constant

_PHILOX, _AUTO_SELECT = 1, 3
_MANTISSA_BITS = 23
# The key under which TensorFlow turns a seed into a key and a counter.
_SCRAMBLING_KEY = 0x02461E293EC8F720
OPS = frozenset(
    f"StatelessRandom{name}"
    for name in """
    GetKeyCounter Uniform UniformFullInt UniformFullIntV2 UniformInt UniformIntV2 UniformV2
    """.split()
)


def _words(shape: Term, key: Term, counter: Term, dtype: Any) -> Term:
    """Returns unsigned integers. One of 64 bits takes two of 32, the low one first."""
    if dtype == tf.uint32:
        inputs = shape, key, counter, constant(_PHILOX)
        # XLA would draw them again within each op that reads them.
        return opaque(term("StatelessRandomUniformFullIntV2", *inputs, dtype=dtype))
    pairs = term("ConcatV2", shape, constant([2], shape.dtype), constant(0))
    halves = apply("Unpack", [_words(pairs, key, counter, tf.uint32)], {"num": 2, "axis": -1})
    low, high = (term("Cast", half, DstT=dtype) for half in halves)
    return term("BitwiseOr", low, term("LeftShift", high, constant(32, dtype)))


def _key_and_counter(seed: Term) -> list[Term]:
    """XLA's own op gives others for a seed that is negative or large."""
    start = term("Cast", term("Cast", seed, DstT=tf.int64), DstT=tf.uint64)
    mixed = _words(constant([2]), constant([_SCRAMBLING_KEY], tf.uint64), start, tf.uint64)
    key, high = apply("Unpack", [mixed], {"num": 2, "axis": 0})
    return [term("Pack", key), term("Pack", constant(0, tf.uint64), high)]


def draw(
    op: str, inputs: Sequence[Term], settings: dict[str, Any], flags: list[Term]
) -> list[Term]:
    """Returns what TensorFlow's own kernel gives for one of the `OPS`."""
    if op == "StatelessRandomGetKeyCounter":
        return _key_and_counter(*inputs)
    shape, *rest = inputs
    if op.endswith("V2"):
        key, counter, algorithm, *limits = rest
        if algorithm.value not in (_PHILOX, _AUTO_SELECT):
            raise CannotStageError("TensorFlow's own kernels have only Philox")
    else:
        (key, counter), limits = _key_and_counter(rest[0]), rest[1:]
    dtype = limits[0].dtype if limits else settings["dtype"]
    if dtype not in (tf.float32, tf.int32, tf.uint32, tf.int64, tf.uint64):
        raise CannotStageError(f"XLA would draw other {dtype.name} numbers")
    unsigned = tf.uint64 if dtype.size == 8 else tf.uint32
    bits, as_type = (
        _words(shape, key, counter, unsigned),
        functools.partial(term, "Cast", DstT=dtype),
    )
    if dtype.is_floating:
        mantissa = term("BitwiseAnd", bits, constant((1 << _MANTISSA_BITS) - 1, unsigned))
        return [term("Mul", as_type(mantissa), constant(2.0**-_MANTISSA_BITS, dtype))]
    if not limits:
        return [as_type(bits)]
    low, high = limits
    flags.append(term("Less", low, high))
    span = term("Cast", term("Sub", high, low), DstT=unsigned)
    return [term("AddV2", low, as_type(term("FloorMod", bits, span)))]

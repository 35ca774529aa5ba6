"""For each random op, a stateless twin: code with the same distribution, which takes a seed."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

_raw = tf.raw_ops


def _joined(shape: Any, parameter: Any) -> Any:
    return tf.concat([shape, tf.shape(parameter, out_type=shape.dtype)], 0)


def _poisson(seed: Any, op: Any, shape: Any, rate: Any) -> Any:
    return _raw.StatelessRandomPoisson(
        shape=_joined(shape, rate), seed=seed, lam=rate, dtype=op.dtype
    )


def _batched_truncated_normal(seed: Any, op: Any, shape: Any, *parameters: Any) -> Any:
    # The stateful op lines its parameters up with the first axis, and the stateless with the last.
    rank = tf.size(shape)
    column = tf.concat([[-1], tf.ones([rank - 1], tf.int32)], 0)
    spread = [tf.broadcast_to(tf.reshape(value, column), shape) for value in parameters]
    return tf.random.stateless_parameterized_truncated_normal(shape, seed, *spread)


def _bounding_box(seed: Any, op: Any, size: Any, boxes: Any, covered: Any = None) -> Any:
    return _raw.StatelessSampleDistortedBoundingBox(
        image_size=size,
        bounding_boxes=boxes,
        min_object_covered=op.min_object_covered if covered is None else covered,
        seed=seed,
        aspect_ratio_range=op.aspect_ratio_range,
        area_range=op.area_range,
        max_attempts=op.max_attempts,
        use_image_if_no_bounding_boxes=op.use_image_if_no_bounding_boxes,
    )


def _uniform(shape: Any, seed: Any, stream: Any) -> Any:
    # The second half of a seed counts the op's draws, so the first is free to tell streams apart.
    seed += tf.stack([tf.cast(stream, tf.int64), 0])
    return _raw.StatelessRandomUniform(shape=shape, seed=seed, dtype=tf.float64)


def _candidates(seed: Any, op: Any, true: Any, quantile: Any, chance: Any, possible: int) -> Any:
    """Samples classes, given their quantile function, their chances and how many can be drawn."""
    count = op.num_sampled
    in_range = tf.reduce_all((true >= 0) & (true < op.range_max))
    checks = [
        _raw.Assert(condition=in_range, data=["A true class is out of range:", true]),
        _raw.Assert(condition=possible >= count or not op.unique, data=["Too few classes."]),
    ]
    with tf.control_dependencies(checks):
        drawn, tries = quantile(_uniform([count], seed, 0)), tf.constant(count, tf.float64)
    if op.unique:
        [drawn] = tf.while_loop(
            lambda old: tf.size(tf.unique(old).y) < count,
            lambda old: [
                tf.concat([old, quantile(_uniform([tf.size(old)], seed, tf.size(old)))], 0)
            ],
            [drawn],
            [tf.TensorShape([None])],
        )
        distinct, ranks = tf.unique(drawn)
        drawn, tries = distinct[:count], tf.cast(tf.where(ranks == count - 1)[0, 0] + 1, tf.float64)

    def expected(classes: Any) -> Any:
        each = chance(tf.cast(classes, tf.float64))
        at_least_once = -tf.math.expm1(tries * tf.math.log1p(-each))
        return tf.cast(tf.where(tries == count, each * count, at_least_once), tf.float32)

    return drawn, expected(true), expected(drawn)


def _uniform_candidates(seed: Any, op: Any, true: Any) -> Any:
    def quantile(u: Any) -> Any:
        return tf.cast(u * op.range_max, tf.int64) % op.range_max

    return _candidates(
        seed, op, true, quantile, lambda k: tf.ones_like(k) / op.range_max, op.range_max
    )


def _log_uniform_candidates(seed: Any, op: Any, true: Any) -> Any:
    span = np.log1p(op.range_max)

    def quantile(u: Any) -> Any:
        return tf.cast(tf.math.expm1(u * span), tf.int64) % op.range_max

    return _candidates(
        seed, op, true, quantile, lambda k: tf.math.log1p(1 / (k + 1)) / span, op.range_max
    )


def _unigram_candidates(seed: Any, op: Any, true: Any) -> Any:
    weights = np.pad(np.power(op.unigrams, op.distortion), (op.num_reserved_ids, 0))
    weights = weights[op.shard :: op.num_shards]
    if len(weights) != op.range_max:
        raise ValueError(f"A sampler has {len(weights)} weights, and the range {op.range_max}.")
    totals = np.cumsum(weights)

    def quantile(u: Any) -> Any:
        return tf.searchsorted(totals[None] / totals[-1], u[None], "right", tf.int64)[0]

    def chance(classes: Any) -> Any:
        return tf.gather(weights / totals[-1], tf.cast(classes, tf.int64))

    return _candidates(seed, op, true, quantile, chance, int(np.count_nonzero(weights)))


def _pool_bounds(seed: Any, op: Any, axis: int, length: Any) -> Any:
    """Cuts an axis into regions of nearly one size (Graham, "Fractional Max-Pooling", 2014)."""
    count = tf.cast(tf.cast(length, tf.float32) / op.pooling_ratio[axis], tf.int64)
    least, spare = length // count, length % count
    if not op.pseudo_random:
        is_longer = tf.cast(tf.argsort(_uniform([count], seed, axis)), tf.int64) < spare
        return tf.pad(tf.cumsum(least + tf.cast(is_longer, tf.int64)), [[1, 0]])
    n, m, k = (tf.cast(number, tf.float64) for number in (length, count, least))
    # The shift must leave the first and the last region of a size that is allowed.
    shift = _uniform([], seed, axis) * tf.minimum((k + 2) * m / n - 1, (n + 1 - k) * m / n - m + 1)
    cuts = tf.cast(tf.math.ceil((tf.range(1, m, dtype=tf.float64) + shift) * n / m), tf.int64) - 1
    return tf.where(spare == 0, tf.range(count + 1) * least, tf.concat([[0], cuts, [length]], 0))


def _fractional_pool(average: bool, seed: Any, op: Any, images: Any) -> Any:
    shape, bounds, sizes = tf.shape(images, tf.int64), [], []
    for axis in (1, 2):
        bounds.append(cuts := _pool_bounds(seed, op, axis, shape[axis]))
        stops = tf.minimum(cuts[1:] + int(op.overlapping), shape[axis])
        sizes.append(tf.cast(stops - cuts[:-1], images.dtype))
        regions = tf.ragged.range(cuts[:-1], stops)
        swap = [1, 0, 2, 3] if axis == 1 else [2, 1, 0, 3]
        members = tf.gather(tf.transpose(images, swap), regions.values)
        pool = tf.math.segment_sum if average else tf.math.segment_max
        images = tf.transpose(pool(members, regions.value_rowids()), swap)
    if average:
        images = _raw.Div(x=images, y=sizes[0][:, None, None] * sizes[1][:, None])
    return images, *bounds


# Each is a function of a seed, the op's attributes and its inputs.
TWINS: dict[str, Callable[..., Any]] = {
    "RandomUniform": lambda seed, op, shape: _raw.StatelessRandomUniform(
        shape=shape, seed=seed, dtype=op.dtype
    ),
    "RandomStandardNormal": lambda seed, op, shape: _raw.StatelessRandomNormal(
        shape=shape, seed=seed, dtype=op.dtype
    ),
    "TruncatedNormal": lambda seed, op, shape: _raw.StatelessTruncatedNormal(
        shape=shape, seed=seed, dtype=op.dtype
    ),
    "RandomUniformInt": lambda seed, op, shape, low, high: _raw.StatelessRandomUniformInt(
        shape=shape, seed=seed, minval=low, maxval=high
    ),
    "NonDeterministicInts": lambda seed, op, shape: _raw.StatelessRandomUniformFullInt(
        shape=shape, seed=seed, dtype=op.dtype
    ),
    "Multinomial": lambda seed, op, logits, count: _raw.StatelessMultinomial(
        logits=logits, num_samples=count, seed=seed, output_dtype=op.output_dtype
    ),
    "RandomGamma": lambda seed, op, shape, alpha: _raw.StatelessRandomGammaV2(
        shape=_joined(shape, alpha), seed=seed, alpha=alpha
    ),
    "RandomPoisson": _poisson,
    "RandomPoissonV2": _poisson,
    "RandomShuffle": lambda seed, op, value: tf.random.experimental.stateless_shuffle(
        value, seed, alg="philox"
    ),
    "ParameterizedTruncatedNormal": _batched_truncated_normal,
    "SampleDistortedBoundingBox": _bounding_box,
    "SampleDistortedBoundingBoxV2": _bounding_box,
    "UniformCandidateSampler": _uniform_candidates,
    "LogUniformCandidateSampler": _log_uniform_candidates,
    "FixedUnigramCandidateSampler": _unigram_candidates,
    "FractionalMaxPool": functools.partial(_fractional_pool, False),
    "FractionalAvgPool": functools.partial(_fractional_pool, True),
}

"""A sum of bounded values that reaches the server only through secure sums."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

import fedplug as fp
from fedplug.templates import AggregationProcess, EstimationProcess, MeasuredProcessOutput
from fedplug.types import to_type
from fedplug_learning.aggregators.building import aggregation, cast_to, checked_type, local, named
from fedplug_learning.aggregators.estimates import (
    GREATEST_BOUND,
    SCALAR,
    as_estimate,
    constant,
    estimation,
)
from fedplug_learning.aggregators.factories import UnweightedAggregationFactory
from fedplug_learning.aggregators.norms import nan_as, wide
from fedplug_learning.ranges import checked_number

# A power of two, so that 0 is exact between symmetric bounds, as are small whole numbers.
_STEPS = 2**32
# A client's least and greatest number.
_EXTREMES = to_type((SCALAR, SCALAR))

Threshold = float | EstimationProcess


class SecureSumFactory(UnweightedAggregationFactory):
    """Clips each number to the thresholds, and adds up the results with `federated_secure_sum`.

    Integers stay exact. Floats are rounded to one of 2**32 steps, and NaN counts as 0. With no
    lower threshold, it is minus the upper one. An estimate follows each client's greatest number,
    its least or, with no lower threshold, its greatest magnitude.
    """

    def __init__(
        self, upper_bound_threshold: Threshold, lower_bound_threshold: Threshold | None = None
    ) -> None:
        upper, lower = upper_bound_threshold, lower_bound_threshold
        self._bounds: EstimationProcess | tuple[float, float]
        if not isinstance(upper, EstimationProcess):
            self._bounds = _checked_range(upper, lower)
        elif lower is None:
            self._bounds = _symmetric(as_estimate(upper, "upper_bound_threshold"))
        elif isinstance(lower, EstimationProcess):
            self._bounds = _paired(
                as_estimate(lower, "lower_bound_threshold"),
                as_estimate(upper, "upper_bound_threshold"),
            )
        else:
            raise TypeError("The thresholds must both be numbers, or both be estimation processes.")

    def _bounds_for(self, spec: fp.Type) -> EstimationProcess:
        bounds = self._bounds
        if fp.types.is_made_of(spec, "floating"):
            if isinstance(bounds, EstimationProcess):
                return bounds
            doubles = any(leaf.dtype == np.float64 for leaf in fp.types.tensor_leaves(spec))
            return constant(
                tuple(np.array(bounds, np.float64 if doubles else np.float32)), _EXTREMES
            )
        if not fp.types.is_made_of(spec, "integer"):
            raise TypeError(f"A secure sum takes only floats or only integers, not {spec}.")
        if isinstance(bounds, EstimationProcess) or any(bound % 1 for bound in bounds):
            raise TypeError(f"A secure sum of {spec} needs thresholds that are whole numbers.")
        if max(map(abs, bounds)) > _STEPS:
            raise ValueError(f"Thresholds for integers must be within 2**32 of 0, not {bounds}.")
        return constant(tuple(np.array(bounds, np.int64)), _EXTREMES)

    def create(self, value_type: fp.Type) -> AggregationProcess:
        spec = checked_type(value_type, "real", "A secure sum")
        bounds = self._bounds_for(spec)

        def step(state: fp.Value, value: fp.Value) -> MeasuredProcessOutput:
            lower, upper = pair = bounds.report(state)
            terms, extremes = local(_encode, value, fp.federated_broadcast(pair))
            totals = fp.federated_secure_sum(terms, (np.int64(2 * _STEPS), 1))
            total, over, under = local(functools.partial(_decode, spec), totals, pair)
            return MeasuredProcessOutput(
                bounds.next(state, extremes),
                total,
                named(
                    secure_upper_clipped_count=over,
                    secure_lower_clipped_count=under,
                    secure_upper_threshold=upper,
                    secure_lower_threshold=lower,
                ),
            )

        return aggregation(bounds.initialize, step, spec)


def _checked_range(upper: object, lower: object) -> tuple[float, float]:
    limits = -GREATEST_BOUND, GREATEST_BOUND
    high = checked_number(upper, "upper_bound_threshold", *limits)
    low = -high if lower is None else checked_number(lower, "lower_bound_threshold", *limits)
    if low >= high:
        raise ValueError(f"The lower threshold, {low:g}, must be below the upper one, {high:g}.")
    return low, high


def _symmetric(upper: EstimationProcess) -> EstimationProcess:
    return estimation(
        upper.initialize,
        lambda state, ends: upper.next(state, local(lambda e: tf.maximum(-e[0], e[1]), ends)),
        lambda state: local(lambda bound: (-bound, bound), upper.report(state)),
        _EXTREMES,
    )


def _paired(lower: EstimationProcess, upper: EstimationProcess) -> EstimationProcess:
    def step(state: fp.Value, ends: fp.Value) -> fp.Value:
        return fp.federated_zip((upper.next(state[0], ends[1]), lower.next(state[1], ends[0])))

    def report(state: fp.Value) -> fp.Value:
        # Two estimates may cross.
        return local(
            lambda low, high: (tf.minimum(low, high), high),
            lower.report(state[1]),
            upper.report(state[0]),
        )

    return estimation(
        lambda: fp.federated_zip((upper.initialize(), lower.initialize())), step, report, _EXTREMES
    )


def _encode(value: Any, bounds: Any) -> Any:
    """Returns a client's steps above the lower bound with its flags, and then its extremes."""
    lower, upper = wide(bounds)
    whole = bounds[0].dtype.is_integer
    scale = 1.0 if whole else tf.math.divide_no_nan(np.float64(_STEPS), upper - lower)
    numbers = fp.structure.map_structure(lambda x: nan_as(0, x), wide(value))
    codes = fp.structure.map_structure(
        lambda x: tf.cast(tf.round((tf.clip_by_value(x, lower, upper) - lower) * scale), tf.int64),
        numbers,
    )
    leaves, far = fp.structure.flatten(numbers), tf.constant(np.inf, tf.float64)
    least = functools.reduce(tf.minimum, map(tf.reduce_min, leaves), far)
    greatest = functools.reduce(tf.maximum, map(tf.reduce_max, leaves), -far)
    flags = tf.cast(tf.stack([True, greatest > upper, least < lower]), tf.int32)
    return (codes, flags), (tf.cast(least, tf.float32), tf.cast(greatest, tf.float32))


def _decode(spec: fp.Type, totals: Any, bounds: Any) -> Any:
    """Returns the sum, and how many clients were over and under the bounds."""
    clients, over, under = tf.unstack(totals[1])

    def decode(steps: tf.Tensor, dtype: np.dtype[Any]) -> tf.Tensor:
        if not bounds[0].dtype.is_integer:
            lower, upper = wide(bounds)
            return tf.cast(wide(steps) * ((upper - lower) / _STEPS) + wide(clients) * lower, dtype)
        exact = steps + tf.cast(clients, tf.int64) * bounds[0]
        fits = tf.reduce_all(tf.cast(tf.saturate_cast(exact, dtype), tf.int64) == exact)
        with tf.control_dependencies([tf.Assert(fits, [f"The sum does not fit in {dtype}."])]):
            return tf.cast(tf.identity(exact), dtype)

    return cast_to(spec, totals[0], decode), over, under

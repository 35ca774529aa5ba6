"""Follows a quantile of the clients' numbers, from one bit a client each round."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import fedplug as fp
from fedplug.templates import EstimationProcess
from fedplug_learning.aggregators.building import local
from fedplug_learning.aggregators.estimates import (
    GREATEST_BOUND,
    LEAST_BOUND,
    checked_bound,
    estimation,
)
from fedplug_learning.aggregators.factories import UnweightedAggregationFactory
from fedplug_learning.aggregators.means import sum_or
from fedplug_learning.aggregators.noise import noised
from fedplug_learning.aggregators.norms import wide
from fedplug_learning.aggregators.secure import SecureSumFactory
from fedplug_learning.ranges import checked_number

#: How far one client can move the count that gets the noise.
COUNT_SENSITIVITY = 0.5


class QuantileState(NamedTuple):
    """An estimate, and how it moves."""

    current_estimate: Any
    target_quantile: Any
    learning_rate: Any
    below_estimate_state: Any = ()


class PrivateQuantileEstimationProcess(EstimationProcess):
    """Estimates a quantile of positive numbers, one from each client in each round.

    A round multiplies the estimate by `exp(learning_rate * (target_quantile - share))`, where
    `share` is the share of clients at or below it. NaN counts as above.

    Args:
        initial_estimate: The first estimate.
        target_quantile: From 0 to 1.
        learning_rate: The rate in the rule above.
        below_estimate_stddev: The noise on the count of clients. With 0, nothing is private.
        expected_num_records: What to divide the count by. Noise needs it, since the true number of
            clients is private too.
        record_aggregation_factory: Adds up the clients' bits.
    """

    def __init__(
        self,
        initial_estimate: float,
        target_quantile: float,
        learning_rate: float,
        *,
        below_estimate_stddev: float = 0.0,
        expected_num_records: float | None = None,
        record_aggregation_factory: UnweightedAggregationFactory | None = None,
    ) -> None:
        first = QuantileState(
            np.float32(checked_bound(initial_estimate, "initial_estimate")),
            np.float32(checked_number(target_quantile, "target_quantile", 0, 1)),
            np.float32(checked_number(learning_rate, "learning_rate", 0, ends=False)),
        )
        self._stddev = checked_number(below_estimate_stddev, "below_estimate_stddev", 0)
        self._expected = expected_num_records
        if self._stddev or expected_num_records is not None:
            self._expected = checked_number(
                expected_num_records, "expected_num_records", 0, ends=False
            )
        sums = sum_or(record_aggregation_factory, "record_aggregation_factory").create(
            fp.to_type((np.int32, np.int32))
        )

        def initialize() -> fp.Value:
            return fp.federated_zip((fp.federated_value(first, fp.SERVER), sums.initialize()))

        def report(state: fp.Value) -> fp.Value:
            return state[0].current_estimate

        def step(state: fp.Value, value: fp.Value) -> fp.Value:
            bits = local(_vote, value, fp.federated_broadcast(report(state)))
            counted = sums.next(state[1], bits)
            return fp.federated_zip((local(self._moved, state[0], counted.result), counted.state))

        traced = estimation(initialize, step, report)
        super().__init__(traced.initialize, traced.next, traced.report)

    def _moved(self, state: QuantileState, counts: Any) -> QuantileState:
        below, clients = wide(counts)
        estimate, target, rate, _ = wide(state)
        if self._expected is None:
            share = tf.where(clients > 0, tf.math.divide_no_nan(below, clients), target)
        else:
            # Each client adds a half or takes one away, which needs half the noise of 0 or 1.
            centred = noised(below - COUNT_SENSITIVITY * clients, self._stddev)
            share = tf.clip_by_value(centred / self._expected + COUNT_SENSITIVITY, 0, 1)
        moved = estimate * tf.exp(rate * (target - share))
        # An estimate of 0 or infinity could never move again.
        kept = tf.clip_by_value(moved, LEAST_BOUND, GREATEST_BOUND)
        return state._replace(current_estimate=tf.cast(kept, tf.float32))

    @classmethod
    def no_noise(
        cls,
        initial_estimate: float,
        target_quantile: float,
        learning_rate: float,
        multiplier: float = 1.0,
        increment: float = 0.0,
        secure_estimation: bool = False,
    ) -> EstimationProcess:
        """Returns a process that is not private, and reports `estimate * multiplier + increment`.

        With `secure_estimation`, the clients' bits go through a secure sum.
        """
        factor = checked_number(multiplier, "multiplier", 0, ends=False)
        offset = checked_number(increment, "increment", 0)
        sums = SecureSumFactory(1, 0) if secure_estimation else None
        process = cls(
            initial_estimate, target_quantile, learning_rate, record_aggregation_factory=sums
        )
        if (factor, offset) == (1, 0):
            return process
        return estimation(
            process.initialize,
            lambda state, value: process.next(state, value),
            lambda state: local(lambda x: x * factor + offset, process.report(state)),
        )


def _vote(value: tf.Tensor, estimate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.cast(value <= estimate, tf.int32), tf.constant(1)

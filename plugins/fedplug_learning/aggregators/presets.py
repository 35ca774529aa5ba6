"""Aggregators for model updates that need no tuning. Their constants are TFF 0.87's."""

import math
from collections.abc import Callable

from fedplug_learning.aggregators.bounding import clipping_factory, zeroing_factory
from fedplug_learning.aggregators.factories import AggregationFactory, WeightedAggregationFactory
from fedplug_learning.aggregators.means import MeanFactory, UnweightedMeanFactory
from fedplug_learning.aggregators.private import DifferentiallyPrivateFactory
from fedplug_learning.aggregators.quantiles import PrivateQuantileEstimationProcess
from fedplug_learning.aggregators.secure import SecureSumFactory

_GREATEST_WEIGHT = 2**20
_ZEROING_MULTIPLE = 1000.0


def _guarded(
    factory: AggregationFactory, *, zeroing: bool, clipping: bool, secure: bool
) -> AggregationFactory:
    estimate = PrivateQuantileEstimationProcess.no_noise
    counts = SecureSumFactory(1, 0) if secure else None
    if clipping:
        norm = estimate(1.0, 0.8, 0.2, secure_estimation=secure)
        factory = clipping_factory(norm, factory, counts)
    if zeroing:
        norm = estimate(
            10.0, 0.98, math.log(10), multiplier=2.0, increment=1.0, secure_estimation=secure
        )
        factory = zeroing_factory(norm, factory, zeroed_count_sum_factory=counts)
    return factory


def robust_aggregator(
    *,
    zeroing: bool = True,
    clipping: bool = True,
    weighted: bool = True,
    debug_measurements_fn: Callable[[AggregationFactory], AggregationFactory] | None = None,
) -> AggregationFactory:
    """A mean that zeroes updates far above the others, and clips the largest fifth.

    `debug_measurements_fn` may wrap the mean, to measure what reaches it.
    """
    mean: AggregationFactory = MeanFactory() if weighted else UnweightedMeanFactory()
    if debug_measurements_fn is not None:
        mean = debug_measurements_fn(mean)
        if isinstance(mean, WeightedAggregationFactory) != weighted:
            raise TypeError(
                "`debug_measurements_fn` must return the kind of factory that it takes."
            )
    return _guarded(mean, zeroing=zeroing, clipping=clipping, secure=False)


def dp_aggregator(
    noise_multiplier: float, clients_per_round: float, zeroing: bool = True
) -> DifferentiallyPrivateFactory:
    """A differentially private mean, whose clip follows the median norm.

    `zeroing` drops an update of more than 1,000 clips. That bound is private because the clip is,
    which one of `zeroing_factory` would not be.
    """
    return DifferentiallyPrivateFactory.gaussian_adaptive(
        noise_multiplier, clients_per_round, zeroing_multiple=_ZEROING_MULTIPLE if zeroing else None
    )


def secure_aggregator(
    *, zeroing: bool = True, clipping: bool = True, weighted: bool = True
) -> AggregationFactory:
    """`robust_aggregator`, with a secure sum for every sum. Weights are clipped to 2**20."""
    bound = PrivateQuantileEstimationProcess.no_noise(
        50.0, 0.95, 1.0, multiplier=2.0, secure_estimation=True
    )
    values = SecureSumFactory(bound)
    mean = (
        MeanFactory(values, SecureSumFactory(_GREATEST_WEIGHT, 0))
        if weighted
        else UnweightedMeanFactory(values, SecureSumFactory(1, 0))
    )
    return _guarded(mean, zeroing=zeroing, clipping=clipping, secure=True)

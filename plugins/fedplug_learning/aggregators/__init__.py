"""Stateful aggregations of the clients' values, which compose: `fedplug.aggregators`."""

from fedplug_learning.aggregators.adapters import as_factory, as_weighted_aggregator
from fedplug_learning.aggregators.bounding import clipping_factory, zeroing_factory
from fedplug_learning.aggregators.factories import (
    AggregationFactory,
    UnweightedAggregationFactory,
    WeightedAggregationFactory,
)
from fedplug_learning.aggregators.means import MeanFactory, SumFactory, UnweightedMeanFactory
from fedplug_learning.aggregators.private import DifferentiallyPrivateFactory
from fedplug_learning.aggregators.quantiles import PrivateQuantileEstimationProcess
from fedplug_learning.aggregators.secure import SecureSumFactory
from fedplug_learning.missing import explaining
from fedplug_learning.privacy import epsilon

__all__ = [
    "AggregationFactory",
    "DifferentiallyPrivateFactory",
    "MeanFactory",
    "PrivateQuantileEstimationProcess",
    "SecureSumFactory",
    "SumFactory",
    "UnweightedAggregationFactory",
    "UnweightedMeanFactory",
    "WeightedAggregationFactory",
    "as_factory",
    "as_weighted_aggregator",
    "clipping_factory",
    "epsilon",
    "zeroing_factory",
]
__getattr__ = explaining("aggregators")

"""Stateful aggregations of the clients' values, which compose: `fedplug.aggregators`."""

from fedplug_learning.aggregators.adapters import as_factory, as_weighted_aggregator
from fedplug_learning.aggregators.factories import (
    AggregationFactory,
    UnweightedAggregationFactory,
    WeightedAggregationFactory,
)
from fedplug_learning.aggregators.means import MeanFactory, SumFactory, UnweightedMeanFactory

__all__ = [
    "AggregationFactory",
    "MeanFactory",
    "SumFactory",
    "UnweightedAggregationFactory",
    "UnweightedMeanFactory",
    "WeightedAggregationFactory",
    "as_factory",
    "as_weighted_aggregator",
]

"""Turns an intrinsic into a factory, and an unweighted factory into a weighted one."""

import fedplug as fp
from fedplug.extend import IntrinsicFunction, registry
from fedplug.templates import AggregationProcess, MeasuredProcessOutput
from fedplug_learning.aggregators.building import aggregation, checked_weight_type, nothing
from fedplug_learning.aggregators.factories import (
    AggregationFactory,
    UnweightedAggregationFactory,
    WeightedAggregationFactory,
    check_unweighted,
)


class _IgnoringWeights(WeightedAggregationFactory):
    def __init__(self, factory: UnweightedAggregationFactory) -> None:
        self._factory = factory

    @property
    def is_private(self) -> bool:
        return self._factory.is_private

    def create(self, value_type: fp.Type, weight_type: fp.Type) -> AggregationProcess:
        inner = self._factory.create(value_type)
        return aggregation(
            inner.initialize,
            lambda state, value, weight: inner.next(state, value),
            value_type,
            checked_weight_type(weight_type),
        )


def as_weighted_aggregator(
    unweighted_aggregator: UnweightedAggregationFactory,
) -> WeightedAggregationFactory:
    """Returns a factory whose processes take weights, and ignore them."""
    return _IgnoringWeights(check_unweighted(unweighted_aggregator, "unweighted_aggregator"))


class _Intrinsic(UnweightedAggregationFactory):
    def __init__(self, intrinsic: IntrinsicFunction) -> None:
        self._intrinsic = intrinsic

    def create(self, value_type: fp.Type) -> AggregationProcess:
        rule = f"{self._intrinsic.uri} is no aggregation, of type {{T}}@CLIENTS -> T@SERVER"

        def step(state: fp.Value, value: fp.Value) -> MeasuredProcessOutput:
            try:
                result = self._intrinsic(value)
                fp.FederatedType(value_type, fp.SERVER).check_assignable_from(
                    result.type_signature, "its result"
                )
            except TypeError as error:
                raise TypeError(f"{rule}, where T is {value_type}. {error}") from None
            return MeasuredProcessOutput(state, result, nothing())

        return aggregation(nothing, step, value_type)


def as_factory(aggregator: AggregationFactory | IntrinsicFunction | str) -> AggregationFactory:
    """Returns a factory as it is, or makes an unweighted one from an intrinsic or its URI.

    The intrinsic's type must be `{T}@CLIENTS -> T@SERVER`.
    """
    if isinstance(aggregator, AggregationFactory):
        return aggregator
    if isinstance(aggregator, str):
        return _Intrinsic(IntrinsicFunction(registry().intrinsics[aggregator]))
    if isinstance(aggregator, IntrinsicFunction):
        return _Intrinsic(aggregator)
    raise TypeError(
        f"Expected an aggregation factory, an intrinsic or its URI, but got {aggregator!r}."
    )

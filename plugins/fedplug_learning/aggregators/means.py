"""The sum, and means whose sums can be replaced."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import fedplug as fp
from fedplug.templates import AggregationProcess, MeasuredProcessOutput
from fedplug_learning.aggregators.building import (
    aggregation,
    cast_to,
    checked_type,
    checked_weight_type,
    local,
    named,
    nothing,
)
from fedplug_learning.aggregators.factories import (
    UnweightedAggregationFactory,
    WeightedAggregationFactory,
    check_unweighted,
)


class SumFactory(UnweightedAggregationFactory):
    """Adds up the values, with `federated_sum`."""

    def create(self, value_type: fp.Type) -> AggregationProcess:
        def step(state: fp.Value, value: fp.Value) -> MeasuredProcessOutput:
            return MeasuredProcessOutput(state, fp.federated_sum(value), nothing())

        return aggregation(nothing, step, checked_type(value_type, "numeric", "A sum"))


def sum_or(factory: object, name: str) -> UnweightedAggregationFactory:
    """Returns the argument `name`, or the plain sum if it is None."""
    return SumFactory() if factory is None else check_unweighted(factory, name)


class Steps(NamedTuple):
    """An aggregation whose `finish`, in TensorFlow, may join the server's next payload."""

    initialize: Callable[[], Any]
    step: Callable[..., Any]
    finish: Callable[[Any], Any] = lambda result: result


class MeanFactory(WeightedAggregationFactory):
    """Divides the sum of the weighted values by the sum of the weights.

    A client of weight 0 is left out, even if its value is not finite. Weights that sum to 0 give
    zeros, or NaN if `no_nan_division` is off.
    """

    def __init__(
        self,
        value_sum_factory: UnweightedAggregationFactory | None = None,
        weight_sum_factory: UnweightedAggregationFactory | None = None,
        no_nan_division: bool = True,
    ) -> None:
        self._values = sum_or(value_sum_factory, "value_sum_factory")
        self._weights = sum_or(weight_sum_factory, "weight_sum_factory")
        self._divide = _divide_or_zero if no_nan_division else _divide

    def create(self, value_type: fp.Type, weight_type: fp.Type) -> AggregationProcess:
        initialize, add_up, divide = self.steps(value_type, weight_type)

        def step(state: fp.Value, value: fp.Value, weight: fp.Value) -> MeasuredProcessOutput:
            sums = add_up(state, value, weight)
            return MeasuredProcessOutput(sums.state, local(divide, sums.result), sums.measurements)

        return aggregation(initialize, step, value_type, weight_type)

    def steps(self, value_type: fp.Type, weight_type: fp.Type) -> Steps:
        """Returns the two sums apart from their division."""
        value_type = checked_type(value_type, "floating", "A mean")
        weight_type = checked_weight_type(weight_type)
        term_type = fp.types.map_tensors(_at_least_float32, value_type)
        values, weights = self._values.create(term_type), self._weights.create(weight_type)

        def weigh(value: Any, weight: tf.Tensor) -> Any:
            return _weigh(cast_to(term_type, value), weight)

        def divide(totals: Any) -> Any:
            return cast_to(value_type, self._divide(*totals))

        def initialize() -> fp.Value:
            return named(
                value_sum_process=values.initialize(), weight_sum_process=weights.initialize()
            )

        def step(state: fp.Value, value: fp.Value, weight: fp.Value) -> MeasuredProcessOutput:
            top = values.next(state.value_sum_process, local(weigh, value, weight))
            bottom = weights.next(state.weight_sum_process, weight)
            return MeasuredProcessOutput(
                named(value_sum_process=top.state, weight_sum_process=bottom.state),
                (top.result, bottom.result),
                named(mean_value=top.measurements, mean_weight=bottom.measurements),
            )

        return Steps(initialize, step, divide)


class UnweightedMeanFactory(UnweightedAggregationFactory):
    """Divides the sum of the values by the number of clients. No clients give zeros."""

    def __init__(
        self,
        value_sum_factory: UnweightedAggregationFactory | None = None,
        count_sum_factory: UnweightedAggregationFactory | None = None,
    ) -> None:
        self._values = sum_or(value_sum_factory, "value_sum_factory")
        self._counts = sum_or(count_sum_factory, "count_sum_factory")

    def create(self, value_type: fp.Type) -> AggregationProcess:
        value_type = checked_type(value_type, "floating", "A mean")
        values = self._values.create(value_type)
        counts = self._counts.create(fp.TensorType(np.int32))

        def initialize() -> fp.Value:
            return fp.federated_zip((values.initialize(), counts.initialize()))

        def step(state: fp.Value, value: fp.Value) -> MeasuredProcessOutput:
            top = values.next(state[0], value)
            bottom = counts.next(state[1], fp.federated_value(1, fp.CLIENTS))
            return MeasuredProcessOutput(
                fp.federated_zip((top.state, bottom.state)),
                local(_divide_or_zero, top.result, bottom.result),
                named(mean_value=top.measurements, mean_count=bottom.measurements),
            )

        return aggregation(initialize, step, value_type)


def _at_least_float32(leaf: fp.TensorType) -> fp.TensorType:
    """A cohort's count of examples may be more than float16 holds."""
    return leaf if leaf.dtype.itemsize >= 4 else fp.TensorType(np.float32, leaf.shape)


def _with_scalar(operator: Any) -> Any:
    return lambda value, scalar: fp.structure.map_structure(
        lambda x: operator(x, tf.cast(scalar, x.dtype)), value
    )


_weigh = _with_scalar(tf.math.multiply_no_nan)
_divide = _with_scalar(tf.divide)
_divide_or_zero = _with_scalar(tf.math.divide_no_nan)

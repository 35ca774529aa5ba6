"""Clips or zeroes each client's value before another aggregation."""

import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import attrs
import numpy as np
import tensorflow as tf

import fedplug as fp
from fedplug.templates import AggregationProcess, EstimationProcess, MeasuredProcessOutput
from fedplug_learning.aggregators import norms
from fedplug_learning.aggregators.adapters import as_factory
from fedplug_learning.aggregators.building import aggregation, checked_type, local, named
from fedplug_learning.aggregators.estimates import as_estimate
from fedplug_learning.aggregators.factories import (
    AggregationFactory,
    UnweightedAggregationFactory,
    WeightedAggregationFactory,
)
from fedplug_learning.aggregators.means import sum_or

_F = TypeVar("_F", bound=AggregationFactory)


@attrs.frozen(eq=False)
class _Bounding:
    """Applies `hold(value, norm, bound)` at each client, and counts those over the bound."""

    action: str
    counted: str
    hold: Callable[[Any, tf.Tensor, tf.Tensor], Any]
    order: float
    bound: EstimationProcess
    counts: UnweightedAggregationFactory

    def _at_client(self, value: Any, bound: tf.Tensor) -> Any:
        norm = norms.norm_of(value, self.order)
        over = tf.cast(~norms.within(norm, bound), tf.int32)
        return self.hold(value, norm, bound), tf.cast(norm, tf.float32), over

    def around(
        self, inner_factory: Any, value_type: fp.Type, *weight_type: fp.Type
    ) -> AggregationProcess:
        value_type = checked_type(value_type, "floating", self.action.capitalize())
        inner = inner_factory.create(value_type, *weight_type)
        counts = self.counts.create(fp.TensorType(np.int32))
        bound_name, count_name = f"{self.action}_norm", f"{self.counted}_count"

        def packed(*states: fp.Value) -> fp.Value:
            names = bound_name, "inner_agg", f"{count_name}_agg"
            return named(**dict(zip(names, states, strict=True)))

        def initialize() -> fp.Value:
            return packed(self.bound.initialize(), inner.initialize(), counts.initialize())

        def step(state: fp.Value, value: fp.Value, weight: Any = None) -> MeasuredProcessOutput:
            bound = self.bound.report(state[0])
            held, norm, over = local(self._at_client, value, fp.federated_broadcast(bound))
            output = inner.next(state[1], held, *([weight] if weight_type else []))
            count = counts.next(state[2], over)
            measured = {self.action: output.measurements, bound_name: bound}
            return MeasuredProcessOutput(
                packed(self.bound.next(state[0], norm), output.state, count.state),
                output.result,
                named(**measured, **{count_name: count.result}),
            )

        return aggregation(initialize, step, value_type, *weight_type)


@attrs.frozen(eq=False)
class _Unweighted(UnweightedAggregationFactory):
    _bounding: _Bounding
    _inner: UnweightedAggregationFactory

    def create(self, value_type: fp.Type) -> AggregationProcess:
        return self._bounding.around(self._inner, value_type)


@attrs.frozen(eq=False)
class _Weighted(WeightedAggregationFactory):
    _bounding: _Bounding
    _inner: WeightedAggregationFactory

    def create(self, value_type: fp.Type, weight_type: fp.Type) -> AggregationProcess:
        return self._bounding.around(self._inner, value_type, weight_type)


def _wrapped(bounding: _Bounding, given: _F) -> _F:
    inner: Any = as_factory(given)
    if inner.is_private:
        warnings.warn(
            f"{bounding.action.capitalize()} around a private aggregator is not private: its count "
            "has no noise, and an adaptive norm is outside the budget.",
            stacklevel=3,
        )
    if isinstance(inner, WeightedAggregationFactory):
        return cast("_F", _Weighted(bounding, inner))
    return cast("_F", _Unweighted(bounding, inner))


def clipping_factory(
    clipping_norm: float | EstimationProcess,
    inner_agg_factory: _F,
    clipped_count_sum_factory: UnweightedAggregationFactory | None = None,
) -> _F:
    """Scales each value down to an L2 norm of `clipping_norm`, then aggregates.

    A value that is not finite becomes zeros, and counts as clipped. The result takes weights if
    `inner_agg_factory` does.
    """
    bound = as_estimate(clipping_norm, "clipping_norm")
    counts = sum_or(clipped_count_sum_factory, "clipped_count_sum_factory")
    bounding = _Bounding("clipping", "clipped", norms.clipped, 2.0, bound, counts)
    return _wrapped(bounding, inner_agg_factory)


def zeroing_factory(
    zeroing_norm: float | EstimationProcess,
    inner_agg_factory: _F,
    norm_order: float = math.inf,
    zeroed_count_sum_factory: UnweightedAggregationFactory | None = None,
) -> _F:
    """Replaces each value that is over `zeroing_norm`, or not finite, with zeros, then aggregates.

    A zeroed client keeps its weight. The result takes weights if `inner_agg_factory` does.
    """
    if norm_order not in norms.ORDERS:
        raise ValueError(f"`norm_order` must be 1, 2 or infinity, not {norm_order!r}.")
    bound = as_estimate(zeroing_norm, "zeroing_norm")
    counts = sum_or(zeroed_count_sum_factory, "zeroed_count_sum_factory")
    bounding = _Bounding("zeroing", "zeroed", _zeroed_if_over, norm_order, bound, counts)
    return _wrapped(bounding, inner_agg_factory)


def _zeroed_if_over(value: Any, norm: tf.Tensor, bound: tf.Tensor) -> Any:
    return norms.zeroed_unless(norms.within(norm, bound), value)

"""A mean that is differentially private for each client: the Gaussian mechanism."""

import math
from typing import Any, Self

import attrs
import tensorflow as tf

import fedplug as fp
from fedplug.templates import AggregationProcess, EstimationProcess, MeasuredProcessOutput
from fedplug_learning.aggregators import norms
from fedplug_learning.aggregators.building import (
    aggregation,
    cast_to,
    checked_type,
    local,
    named,
    nothing,
)
from fedplug_learning.aggregators.estimates import as_estimate, checked_bound
from fedplug_learning.aggregators.factories import UnweightedAggregationFactory
from fedplug_learning.aggregators.noise import noised
from fedplug_learning.aggregators.quantiles import (
    COUNT_SENSITIVITY,
    PrivateQuantileEstimationProcess,
)
from fedplug_learning.ranges import checked_number

# More than rounding can take off the float64 norm of 2**27 numbers.
_MARGIN = 1 + 2.0**-26


@attrs.frozen(eq=False, kw_only=True)
class DifferentiallyPrivateFactory(UnweightedAggregationFactory):
    """Clips each value, adds noise to the sum, and divides by `clients_per_round`.

    Make one with `gaussian_fixed` or `gaussian_adaptive`. Its state, its result and its
    measurements depend on the values only through noised sums. It takes no weights, which would
    let one client move the sum by more than the clip.
    """

    #: What to give the accountant. It covers the noise on the values and on an adaptive clip.
    noise_multiplier: float
    clients_per_round: float
    _clip: EstimationProcess
    _value_multiplier: float
    _adaptive: bool = False
    _zeroing_multiple: float = math.inf

    @property
    def is_private(self) -> bool:
        return self.noise_multiplier > 0

    @classmethod
    def gaussian_fixed(cls, noise_multiplier: float, clients_per_round: float, clip: float) -> Self:
        """Clips to the L2 norm `clip`. The noise on the sum has `noise_multiplier` times that."""
        multiplier, clients = _checked(noise_multiplier, clients_per_round)
        return cls(
            noise_multiplier=multiplier,
            clients_per_round=clients,
            clip=as_estimate(checked_bound(clip, "clip"), "clip"),
            value_multiplier=multiplier,
        )

    @classmethod
    def gaussian_adaptive(
        cls,
        noise_multiplier: float,
        clients_per_round: float,
        initial_l2_norm_clip: float = 0.1,
        target_unclipped_quantile: float = 0.5,
        learning_rate: float = 0.2,
        clipped_count_stddev: float | None = None,
        *,
        zeroing_multiple: float | None = None,
    ) -> Self:
        """Clips to a private estimate of a quantile of the values' norms.

        The values get more noise to pay for the estimate, so that a round costs what one of
        `gaussian_fixed` does with the same `noise_multiplier`.

        Args:
            noise_multiplier: The noise of the whole round, relative to its sensitivity.
            clients_per_round: The expected size of a cohort.
            initial_l2_norm_clip: The first clip.
            target_unclipped_quantile: The share of clients to leave unclipped.
            learning_rate: How fast the clip moves.
            clipped_count_stddev: The noise on the count of unclipped clients. By default it is
                `clients_per_round / 20`, or `noise_multiplier` if that is more.
            zeroing_multiple: A value of more than so many clips becomes zeros.
        """
        multiplier, clients = _checked(noise_multiplier, clients_per_round)
        if clipped_count_stddev is None:
            clipped_count_stddev = max(clients / 20, multiplier) if multiplier else 0.0
        stddev = checked_number(clipped_count_stddev, "clipped_count_stddev", 0)
        clip = PrivateQuantileEstimationProcess(
            checked_bound(initial_l2_norm_clip, "initial_l2_norm_clip"),
            checked_number(target_unclipped_quantile, "target_unclipped_quantile", 0, 1),
            learning_rate,
            below_estimate_stddev=stddev,
            expected_num_records=clients,
        )
        return cls(
            noise_multiplier=multiplier,
            clients_per_round=clients,
            clip=clip,
            value_multiplier=_left_for_values(multiplier, stddev),
            adaptive=True,
            zeroing_multiple=math.inf
            if zeroing_multiple is None
            else checked_number(zeroing_multiple, "zeroing_multiple", 1),
        )

    def _at_client(self, value: Any, clip: tf.Tensor) -> Any:
        # The sum stays in float64 until it has its noise: rounding it sooner could let one client
        # move it by more than the clip.
        value = norms.wide(value)
        norm = norms.norm_of(value)
        sane = norms.within(norm, norms.wide(clip) * self._zeroing_multiple)
        kept = norms.zeroed_unless(sane, norms.clipped(value, norm * _MARGIN, clip))
        return kept, tf.cast(norm, tf.float32)

    def create(self, value_type: fp.Type) -> AggregationProcess:
        spec = checked_type(value_type, "floating", "A private mean")

        def release(total: Any, clip: tf.Tensor) -> Any:
            total = noised(total, norms.wide(clip) * self._value_multiplier)
            return cast_to(
                spec, fp.structure.map_structure(lambda x: x / self.clients_per_round, total)
            )

        def step(state: fp.Value, value: fp.Value) -> MeasuredProcessOutput:
            clip = self._clip.report(state)
            kept, norm = local(self._at_client, value, fp.federated_broadcast(clip))
            result = local(release, fp.federated_sum(kept), clip)
            state = self._clip.next(state, norm)
            metrics = named(clip=self._clip.report(state)) if self._adaptive else nothing()
            return MeasuredProcessOutput(
                state, result, named(dp_query_metrics=metrics, dp=nothing())
            )

        return aggregation(self._clip.initialize, step, spec)


def _checked(noise_multiplier: float, clients_per_round: float) -> tuple[float, float]:
    return (
        checked_number(noise_multiplier, "noise_multiplier", 0),
        checked_number(clients_per_round, "clients_per_round", 0, ends=False),
    )


def _left_for_values(multiplier: float, count_stddev: float) -> float:
    """Returns the values' multiplier. Those of Gaussian mechanisms compose as inverse squares."""
    if not multiplier:
        return 0.0
    count_multiplier = count_stddev / COUNT_SENSITIVITY
    if count_multiplier <= multiplier:
        raise ValueError(
            f"With a `clipped_count_stddev` of {count_stddev:g}, the clip alone would spend the "
            f"whole budget. It must be above {multiplier * COUNT_SENSITIVITY:g}."
        )
    return multiplier / math.sqrt(1 - (multiplier / count_multiplier) ** 2)

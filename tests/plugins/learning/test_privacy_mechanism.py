import math

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import fedplug as fp
from tests.helpers import stage_modes

Private = fp.aggregators.DifferentiallyPrivateFactory

PAIR, LONG = fp.TensorType(np.float32, [2]), fp.TensorType(np.float32, [20_000])
NAN, INF = math.nan, math.inf


def test_the_divisor_is_fixed_whoever_comes(strategy):
    process = Private.gaussian_fixed(0.0, 4, 1.0).create(PAIR)
    output = process.next(process.initialize(), [[3, 4], [0, 0.5], [0, 0]])
    assert_allclose(output.result, [0.15, 0.325], rtol=1e-6)
    assert (output.state, output.measurements) == ((), {"dp_query_metrics": (), "dp": ()})
    assert_array_equal(process.next((), []).result, [0, 0])


@pytest.mark.parametrize(
    "settings",
    [{"strategy": "reference"}, {"jit": False}, {"jit": True}],
    ids=["reference", "graph", "jit"],
)
def test_no_update_moves_the_sum_by_more_than_the_clip(settings):
    process = Private.gaussian_fixed(0.0, 1, 0.75).create(fp.TensorType(np.float64, [3]))
    random = np.random.default_rng(0)
    large = [random.normal(size=3) * 10.0**power for power in range(1, 150, 10)]
    broken = [[NAN, 1, 1], [INF, -INF, 0], [1e308, 1e308, 0], [0, 0, 0]]
    with fp.deployment(**settings):
        for update in large:
            assert 0.7499999 < np.linalg.norm(process.next((), [update]).result) <= 0.75
        for update in broken:
            assert_array_equal(process.next((), [update]).result, [0, 0, 0])


def test_the_noise_has_its_scale_and_no_two_tensors_share_it():
    process = Private.gaussian_fixed(1.5, 10, 2.0).create(fp.to_type((LONG, LONG)))
    with fp.deployment(seed=0):
        first, second = process.next((), []).result
    assert_allclose([first.std(), second.std()], 1.5 * 2 / 10, rtol=0.02)
    assert abs(first.mean()) < 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_the_noise_is_fresh_unless_the_deployment_has_a_seed():
    def two_rounds(**settings):
        tf.random.set_seed(7)
        try:
            process = Private.gaussian_fixed(1.0, 1, 1.0).create(PAIR)
            with fp.deployment(**settings):
                return [tuple(process.next((), [[0, 0]]).result) for _ in range(2)]
        finally:
            tf.random.set_seed(None)

    assert len({*two_rounds(), *two_rounds()}) == 4
    seeded = two_rounds(seed=1)
    assert seeded[0] != seeded[1]
    assert seeded == two_rounds(seed=1, strategy="reference")


def test_the_adaptive_clip_and_the_values_share_one_budget():
    clients, rate = 100, 0.2
    process = Private.gaussian_adaptive(1.0, clients, 1.0, 0.5, rate, 0.625).create(LONG)
    state = process.initialize()
    with fp.deployment(seed=0):
        outputs = [process.next(state, []) for _ in range(200)]
    clips = np.array([output.measurements["dp_query_metrics"]["clip"] for output in outputs])
    count_noise = np.log(clips) / rate * clients
    value_noise = np.array([output.result for output in outputs]) * clients
    assert_allclose(count_noise.std(), 0.625, rtol=0.15)
    # With a sensitivity of a half, the count takes 0.64 of the budget, and 0.36 is left.
    assert_allclose(value_noise.std(), 1 / math.sqrt(0.36), rtol=0.005)
    assert abs(np.corrcoef(count_noise, value_noise[:, 0])[0, 1]) < 0.25


def test_one_client_moves_the_adaptive_count_by_a_half():
    process = Private.gaussian_adaptive(0.0, 10, 1.0, 0.5, 1.0).create(PAIR)

    def count(*values):
        state = process.next(process.initialize(), list(values)).state
        return -10 * math.log(state[0].current_estimate)

    found = [count(), count([0, 0]), count([3, 4]), count([NAN, 0])]
    assert_allclose(found, [0, 0.5, -0.5, -0.5], atol=1e-5)


def test_the_preset_zeroes_outliers_and_measures_only_its_noised_clip():
    process = fp.learning.dp_aggregator(0.0, 2).create(PAIR)
    with fp.deployment(jit=True), stage_modes() as modes:
        output = process.next(process.initialize(), [[3, 4], [0, 101]])
    assert modes == ["jit"]
    assert_allclose(output.result, [0.03, 0.04], rtol=1e-6)
    clip = pytest.approx(0.1 * math.exp(0.1))
    assert output.measurements == {"dp_query_metrics": {"clip": clip}, "dp": ()}


def test_a_count_that_would_spend_the_whole_budget_is_refused():
    with pytest.raises(ValueError, match=r"whole budget\. It must be above 1"):
        Private.gaussian_adaptive(2.0, 100, clipped_count_stddev=1.0)
    assert Private.gaussian_adaptive(2.0, 3).noise_multiplier == 2


def test_unnoised_counts_around_a_private_mean_are_warned_of():
    private = fp.aggregators.as_weighted_aggregator(Private.gaussian_fixed(1.0, 10, 1.0))
    with pytest.warns(UserWarning, match="is not private"):
        wrapped = fp.aggregators.zeroing_factory(5.0, private)
    assert (private.is_private, wrapped.is_private) == (True, False)


@pytest.mark.parametrize(
    "arguments", [(-1, 10, 1), (NAN, 10, 1), (1, 0, 1), (1, 10, 0), (1, 10, INF)]
)
def test_bad_numbers_are_refused(arguments):
    with pytest.raises(ValueError, match="must be finite and"):
        Private.gaussian_fixed(*arguments)

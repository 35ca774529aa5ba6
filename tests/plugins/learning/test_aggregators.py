import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fedplug as fp
from tests.helpers import stage_modes

aggregators = fp.aggregators
no_noise = aggregators.PrivateQuantileEstimationProcess.no_noise

SCALAR, PAIR = fp.TensorType(np.float32), fp.TensorType(np.float32, [2])
NAN, INF = math.nan, math.inf


def first_round(factory, spec, values, *weights):
    process = factory.create(spec, *(SCALAR for _ in weights))
    return process.next(process.initialize(), values, *weights)


def test_a_sum_keeps_its_container():
    spec = fp.to_type({"b": np.int32, "a": [np.float32]})
    values = [{"b": 1, "a": [0.5]}, {"b": 2, "a": [1.0]}]
    assert first_round(aggregators.SumFactory(), spec, values).result == {"b": 3, "a": [1.5]}


def test_a_mean_leaves_out_clients_of_no_weight(strategy):
    process = aggregators.MeanFactory().create(PAIR, fp.TensorType(np.int32))
    state = process.initialize()
    output = process.next(state, [[1, 2], [3, 6], [NAN, INF]], [1, 3, 0])
    assert_array_equal(output.result, [2.5, 5])
    assert output.measurements == {"mean_value": (), "mean_weight": ()}
    assert_array_equal(process.next(state, [[1, 2]], [0]).result, [0, 0])
    assert_array_equal(process.next(state, [], []).result, [0, 0])


def test_a_mean_of_no_weight_can_be_nan():
    assert np.isnan(
        first_round(aggregators.MeanFactory(None, None, False), SCALAR, [1], [0]).result
    )


def test_an_unweighted_mean_can_take_weights_and_ignore_them():
    factory = aggregators.as_weighted_aggregator(aggregators.UnweightedMeanFactory())
    assert first_round(factory, SCALAR, [1, 2, 6], [5, 0, 1]).result == 3


def test_an_intrinsic_or_its_uri_is_an_aggregator():
    for given in ("federated_max", fp.federated_max):
        assert first_round(aggregators.as_factory(given), SCALAR, [1, 7, 2]).result == 7
        clipped = first_round(aggregators.clipping_factory(4.0, given), SCALAR, [1, 7, 2])
        assert clipped.result == pytest.approx(4)
    with pytest.raises(TypeError, match="federated_collect is no aggregation"):
        aggregators.as_factory("federated_collect").create(SCALAR)
    with pytest.raises(ValueError, match="acme/missing"):
        aggregators.as_factory("acme/missing")


def test_clipping_takes_the_norm_of_the_whole_struct(strategy):
    spec = fp.to_type((np.float32, {"inner": np.float64}))
    values = [(3, {"inner": 4}), (0, {"inner": 0.5}), (0, {"inner": 0})]
    factory = aggregators.clipping_factory(1.0, aggregators.MeanFactory())
    output = first_round(factory, spec, values, [1, 2, 1])
    assert_allclose([output.result[0], output.result[1]["inner"]], [0.15, 0.45], rtol=1e-6)
    assert output.measurements == {
        "clipping": {"mean_value": (), "mean_weight": ()},
        "clipping_norm": 1,
        "clipped_count": 1,
    }


def test_clipping_scales_huge_values_and_drops_those_that_are_not_finite():
    factory = aggregators.clipping_factory(5, aggregators.SumFactory())
    output = first_round(factory, PAIR, [[2.4e38, -3.2e38], [NAN, 1], [1, -INF]])
    assert_allclose(output.result, [3, -4], rtol=1e-6)
    assert output.measurements["clipped_count"] == 3


@pytest.mark.parametrize(
    ("order", "total", "zeroed"), [(INF, [6, -6], 2), (2, [3, -2], 3), (1, [1, 1], 4)]
)
def test_zeroing_drops_what_is_over_its_norm(order, total, zeroed):
    factory = aggregators.zeroing_factory(4.0, aggregators.SumFactory(), order)
    output = first_round(factory, PAIR, [[1, 1], [2, -3], [3, -4], [0, 5], [0, NAN]])
    assert_array_equal(output.result, total)
    assert output.measurements == {"zeroing": (), "zeroing_norm": 4, "zeroed_count": zeroed}


def test_an_estimate_finds_its_quantile():
    process = no_noise(1.0, 0.75, 0.5, multiplier=2.0, increment=1.0)
    state = process.next(process.initialize(), [0.5, 1.0, 2.0, NAN])
    assert_allclose(process.report(state), 2 * math.exp(0.5 * 0.25) + 1, rtol=1e-6)
    assert process.report(process.next(state, [])) == process.report(state)
    for _ in range(60):
        state = process.next(state, list(range(1, 101)))
    assert 73 < state[0].current_estimate < 77


def test_an_estimate_comes_back_from_its_extremes():
    process = no_noise(1.0, 0.5, 1000.0)
    state = process.next(process.initialize(), [0.0])
    assert 0 < process.report(state) < 1e-20
    assert 1e20 < process.report(process.next(state, [INF])) < INF


def test_a_secure_sum_of_integers_is_exact_or_an_error():
    process = aggregators.SecureSumFactory(100, -3).create(fp.TensorType(np.int8, [2]))
    output = process.next((), [[-5, 120], [2, 7], [-4, 0]])
    assert_array_equal(output.result, np.array([-4, 107], np.int8), strict=True)
    assert output.measurements == {
        "secure_upper_clipped_count": 1,
        "secure_lower_clipped_count": 2,
        "secure_upper_threshold": 100,
        "secure_lower_threshold": -3,
    }
    with pytest.raises(RuntimeError, match="does not fit in int8"):
        process.next((), [[100, 0], [100, 0]])


def test_a_secure_sum_of_floats_keeps_zero_and_survives_nan(strategy):
    values = [[0.1234567, 0, INF], [-0.02, 0, NAN]]
    output = first_round(aggregators.SecureSumFactory(0.7), fp.TensorType(np.float32, [3]), values)
    assert_allclose(output.result, [0.1034567, 0, 0.7], rtol=1e-6, atol=0)


def test_a_secure_sums_thresholds_follow_the_extremes():
    factory = aggregators.SecureSumFactory(no_noise(8.0, 0.5, 1.0), no_noise(1.0, 0.5, 1.0))
    process = factory.create(PAIR)
    first = process.next(process.initialize(), [[2, 5]])
    measured = process.next(first.state, [[2, 5]]).measurements
    assert_allclose(first.result, [2, 5])
    assert_allclose(measured["secure_upper_threshold"], 8 * math.exp(-0.5), rtol=1e-6)
    assert_allclose(measured["secure_lower_threshold"], math.exp(0.5), rtol=1e-6)


# A secure sum shares no fold. Here they add the values, the weights, two counts and three votes.
@pytest.mark.parametrize(("preset", "sums"), [("robust_aggregator", 0), ("secure_aggregator", 7)])
def test_a_preset_gives_tffs_numbers_in_one_compiled_stage_and_its_secure_sums(preset, sums):
    with fp.deployment(strategy="compiled", jit=True), stage_modes() as modes:
        output = first_round(getattr(fp.learning, preset)(), PAIR, [[3, 4], [0, 0.5]], [1, 3])
    assert modes == ["jit"] + ["interpreted"] * sums
    assert_allclose(output.result, [0.15, 0.575], rtol=1e-6)
    assert (output.measurements["zeroing_norm"], output.measurements["zeroed_count"]) == (21, 0)
    assert output.measurements["zeroing"]["clipped_count"] == 1
    norms = output.state["zeroing_norm"], output.state["inner_agg"]["clipping_norm"]
    assert_allclose([state[0].current_estimate for state in norms], [9.549927, 1.0618366], 1e-6)


@pytest.mark.parametrize("preset", ["robust_aggregator", "secure_aggregator"])
def test_an_unweighted_preset_zeroes_an_outlier(preset):
    factory = getattr(fp.learning, preset)(weighted=False, clipping=False)
    assert_allclose(first_round(factory, SCALAR, [2, 4, 1e9]).result, 2, rtol=1e-6)


def test_the_secure_preset_sends_nothing_through_a_plain_sum():
    process = fp.learning.secure_aggregator().create(PAIR, SCALAR)
    uris = {node.uri for node in fp.ir.walk(process.next.ir) if isinstance(node, fp.ir.Intrinsic)}
    folds = {uri for uri in uris if any(w in uri for w in ("sum", "mean", "aggregate", "collect"))}
    assert folds == {"federated_secure_sum"}


SUM = aggregators.SumFactory()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: SUM.create(fp.parse_type("{int32}@CLIENTS")), TypeError, "unplaced"),
        (lambda: aggregators.MeanFactory().create(np.int32, SCALAR), TypeError, "floating"),
        (lambda: aggregators.MeanFactory().create(SCALAR, PAIR), TypeError, "real scalar"),
        (lambda: aggregators.MeanFactory(aggregators.MeanFactory()), TypeError, "Unweighted"),
        (lambda: aggregators.as_factory(len), TypeError, "factory, an intrinsic or its URI"),
        (lambda: aggregators.clipping_factory(0.0, SUM), ValueError, "clipping_norm"),
        (lambda: aggregators.clipping_factory(NAN, SUM), ValueError, "clipping_norm"),
        (lambda: aggregators.clipping_factory(1.0, len), TypeError, "an intrinsic or its URI"),
        (lambda: aggregators.zeroing_factory(1.0, SUM, 3), ValueError, "norm_order"),
        (lambda: aggregators.SecureSumFactory(1, 1), ValueError, "must be below"),
        (lambda: aggregators.SecureSumFactory(0.5).create(np.int32), TypeError, "whole numbers"),
        (lambda: no_noise(1.0, 1.5, 0.2), ValueError, "target_quantile"),
    ],
)
def test_bad_arguments_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_mean_of_float16_takes_large_weights():
    output = first_round(aggregators.MeanFactory(), np.float16, [1, 3], [1e5, 1e5])
    assert_array_equal(output.result, np.float16(2), strict=True)


@pytest.mark.parametrize(
    "factory",
    [
        aggregators.UnweightedMeanFactory(aggregators.SecureSumFactory(8.0)),
        aggregators.DifferentiallyPrivateFactory.gaussian_fixed(0.0, 1, 8.0),
    ],
    ids=["secure", "private"],
)
def test_mixed_dtypes_in_a_struct_with_no_container_come_back(factory):
    spec = fp.parse_type("<b=float16,a=<float64,float32[0]>>")
    result = first_round(factory, spec, [{"b": 1, "a": (2, [])}]).result
    assert_array_equal(result["b"], np.float16(1), strict=True)
    assert_array_equal(result["a"][0], np.float64(2), strict=True)

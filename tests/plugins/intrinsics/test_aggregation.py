import collections

import hypothesis.strategies as st
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

import fedplug as fp
from tests.conftest import STRATEGIES
from tests.helpers import federated, result_type, tensorflow

Tally = collections.namedtuple("Tally", ["total", "count"])
TALLY = fp.to_type(Tally(np.int32, np.int32))
accumulate = fp.tensorflow.computation(
    lambda t, x: Tally(t.total + x, t.count + 1), TALLY, np.int32
)
merge = fp.tensorflow.computation(lambda a, b: Tally(*map(tf.add, a, b)), TALLY, TALLY)
ratio = fp.tensorflow.computation(
    lambda t: tf.cast(t.total, tf.float32) / tf.cast(t.count, tf.float32), TALLY
)
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def over_clients(intrinsic, member):
    return fp.federated_computation(lambda x: intrinsic(x), fp.FederatedType(member, fp.CLIENTS))


def test_aggregate_with_a_named_tuple(strategy):
    mean = over_clients(
        lambda x: fp.federated_aggregate(x, Tally(0, 0), accumulate, merge, ratio), np.int32
    )
    assert result_type(mean) == "float32@SERVER"
    assert mean([1, 2, 6]) == 3


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_accumulators_type_comes_from_accumulate(strategy, dtype):
    state = f"<samples={dtype}[?]>"
    append = tensorflow(state, dtype)(lambda s, x: {"samples": tf.concat([s.samples, [x]], 0)})
    join = tensorflow(state, state)(lambda a, b: {"samples": tf.concat([a.samples, b.samples], 0)})
    zero = {"samples": np.zeros([0], dtype)}
    report = fp.tensorflow.identity(fp.parse_type(state))
    grown = over_clients(
        lambda x: fp.federated_aggregate(x, zero, append, join, report), np.dtype(dtype)
    )
    assert result_type(grown) == f"{state}@SERVER"
    assert grown([5, 4, 3, 2, 1])["samples"].tolist() == [5, 4, 3, 2, 1]
    assert grown([])["samples"].tolist() == []


def test_polymorphic_operators_settle_on_a_state_that_grows(strategy):
    append = fp.tensorflow.computation(lambda s, x: tf.concat([s, [x]], 0))
    join = fp.tensorflow.computation(lambda a, b: tf.concat([a, b], 0))
    same = fp.federated_computation(lambda s: s)
    zero = np.zeros([0], np.int32)
    grown = over_clients(lambda x: fp.federated_aggregate(x, zero, append, join, same), np.int32)
    assert result_type(grown) == "int32[?]@SERVER"
    assert grown([3, 1, 2]).tolist() == [3, 1, 2]


def test_a_placed_zero_is_refused():
    add = fp.tensorflow.binary_operator(tf.add, np.int32)
    message = (
        "Expected `zero` to be assignable to type int32, but was of incompatible type int32@SERVER"
    )
    with pytest.raises(TypeError, match=message):
        over_clients(
            lambda x: fp.federated_aggregate(
                x, fp.federated_value(0, fp.SERVER), add, add, fp.tensorflow.identity(np.int32)
            ),
            np.int32,
        )


def test_reference_shows_a_wrong_merge():
    add, first = (federated("int32", "int32")(f) for f in (lambda a, b: a + b, lambda a, b: a))
    same = federated("int32")(lambda x: x)
    wrong = over_clients(lambda x: fp.federated_aggregate(x, 0, add, first, same), np.int32)
    with fp.deployment(strategy="reference"):
        assert wrong([1, 1, 1, 1]) == 2


def test_summing_a_broadcast_counts_the_clients(strategy):
    times = federated("int32@SERVER")(lambda x: fp.federated_sum(fp.federated_broadcast(x)))
    for count in (0, 1, 3, 100):
        with fp.deployment(num_clients=count):
            assert times(7) == 7 * count
    with pytest.raises(ValueError, match="num_clients"):
        times(7)


def test_conflicting_client_counts_are_refused(strategy):
    both = federated("{int32}@CLIENTS", "{int32}@CLIENTS")(lambda a, b: (a, b))
    with pytest.raises(ValueError, match=r"2 clients.*for 3"):
        both([1, 2], [1, 2, 3])
    with fp.deployment(num_clients=5), pytest.raises(ValueError, match="5 clients"):
        both([1, 2], [1, 2])


def test_no_clients(strategy):
    assert over_clients(fp.federated_sum, np.float32)([]) == 0
    count = fp.tensorflow.computation(lambda t: t.count + 100, TALLY)
    aggregate = lambda x: fp.federated_aggregate(x, Tally(0, 0), accumulate, merge, count)  # noqa: E731
    assert over_clients(aggregate, np.int32)([]) == 100
    for intrinsic in (fp.federated_mean, fp.federated_min, fp.federated_max):
        with pytest.raises(ValueError, match="no clients"):
            over_clients(intrinsic, np.float32)([])


@given(st.data(), st.sampled_from(INTEGERS), st.sampled_from(STRATEGIES))
def test_an_integer_sum_is_exact_or_raises(data, dtype, strategy):
    limits = np.iinfo(dtype)
    numbers = st.integers(limits.min, limits.max) | st.sampled_from([limits.min, limits.max, 1])
    terms, total = data.draw(st.lists(numbers, max_size=12)), over_clients(fp.federated_sum, dtype)
    with fp.deployment(strategy=strategy):
        if limits.min <= sum(terms) <= limits.max:
            assert (int(total(terms)), total(terms).dtype) == (sum(terms), dtype)
        else:
            with pytest.raises(OverflowError):
                total(terms)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_only_the_total_must_fit(strategy, dtype):
    most, same = np.iinfo(dtype).max, tensorflow(dtype)(lambda x: x)
    for total in (fp.federated_sum, lambda x: fp.federated_sum(fp.federated_map(same, x))):
        total = over_clients(total, np.dtype(dtype))
        assert total([most, most, 5, -most, -most, -7]) == -2
        with pytest.raises(OverflowError, match=str(most + 5)):
            total([most, 5])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_floats_accumulate_wide(strategy, dtype):
    most = ml_dtypes.finfo(dtype).max
    assert over_clients(fp.federated_mean, dtype)([most] * 4) == most
    assert over_clients(fp.federated_sum, dtype)([most, most, -most, -most, 0]) == 0
    assert over_clients(fp.federated_sum, dtype)([1] * 4096) == 4096


@pytest.mark.parametrize(("strategy", "count"), [("reference", 10_000), ("compiled", 1_000_000)])
def test_a_mean_does_not_drift(strategy, count):
    with fp.deployment(strategy=strategy):
        assert abs(over_clients(fp.federated_mean, np.float32)([0.1] * count) / 0.1 - 1) < 1e-6


def test_weighted_mean(strategy):
    mean = federated("{<a=float32,b=float64[2]>}@CLIENTS", "{int32}@CLIENTS")(fp.federated_mean)
    result = mean([(1, [0, 4]), (5, [4, 0])], [3, 1])
    assert (result["a"], result["b"].tolist()) == (2, [1, 3])
    with pytest.raises(ValueError, match="weights sum to 0"):
        mean([(1, [0, 4])], [0])


@pytest.mark.parametrize(
    ("intrinsic", "notation"),
    [
        ("federated_sum", "{bool}@CLIENTS"),
        ("federated_sum", "{int32[?]}@CLIENTS"),
        ("federated_sum", "int32@SERVER"),
        ("federated_sum", "int32"),
        ("federated_mean", "{int32}@CLIENTS"),
        ("federated_max", "{complex64}@CLIENTS"),
    ],
)
def test_what_cannot_be_aggregated_is_refused_while_tracing(intrinsic, notation):
    with pytest.raises(TypeError, match=intrinsic):
        federated(notation)(lambda x: getattr(fp, intrinsic)(x))


@pytest.mark.parametrize("copies", [1, 10])
def test_extremes_know_infinity_and_nan(strategy, copies):
    both = over_clients(lambda x: (fp.federated_min(x), fp.federated_max(x)), (np.float32, [4]))
    low, high = both([[np.inf, -np.inf, np.nan, 1], [np.inf, -np.inf, 0, 2]] * copies)
    np.testing.assert_array_equal(low, [np.inf, -np.inf, np.nan, 1])
    np.testing.assert_array_equal(high, [np.inf, -np.inf, np.nan, 2])


def test_collect_keeps_client_order_and_can_be_disabled(strategy):
    collect = over_clients(fp.federated_collect, str)
    assert result_type(collect) == "string*@SERVER"
    assert collect(["c", "a\0", "b"]) == [b"c", b"a\0", b"b"]
    with fp.deployment(disable=["federated_collect"]), pytest.raises(ValueError, match="disabled"):
        collect(["a"])

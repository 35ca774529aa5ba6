"""`lower-intrinsics` and `merge-aggregations`."""

import collections

import pytest

import fedplug as fp
from fedplug import ir
from tests.helpers import federated


def calls(computation):
    return collections.Counter(map(ir.called_uri, ir.walk(ir.inline(computation.ir))))


def merge(computation):
    return fp.run_passes(computation, "merge-aggregations")


def test_a_sum_is_lowered_to_an_aggregate(strategy):
    lowered = fp.run_passes(federated("{int32}@CLIENTS")(fp.federated_sum), "lower-intrinsics")
    assert (calls(lowered)["federated_sum"], calls(lowered)["federated_aggregate"]) == (0, 1)
    assert lowered([1, 2]) == 3
    assert fp.run_passes(lowered, "lower-intrinsics") is lowered


def test_independent_aggregates_become_one(strategy):
    @federated("{int32}@CLIENTS", "{float32}@CLIENTS")
    def statistics(counts, sizes):
        return fp.federated_sum(counts), fp.federated_mean(sizes + sizes), fp.federated_max(counts)

    merged = merge(statistics)
    assert calls(merged)["federated_aggregate"] == 1
    assert merged.type_signature == statistics.type_signature
    assert merged([1, 5, 3], [1, 2, 6]) == (9, 6.0, 5)
    assert merge(merged) is merged


def test_an_aggregate_that_waits_for_another_joins_a_later_one(strategy):
    @federated("{int32}@CLIENTS")
    def two_rounds(x):
        shifted = x + fp.federated_broadcast(fp.federated_sum(x))
        return fp.federated_sum(shifted), fp.federated_min(x), fp.federated_max(shifted)

    merged = merge(two_rounds)
    assert calls(merged)["federated_aggregate"] == 2
    assert merged([1, 2]) == (9, 1, 5)


@pytest.mark.parametrize("first", [(), ("lower-intrinsics",)])
def test_a_secure_sum_never_joins_a_plain_one(strategy, first):
    @federated("{int32}@CLIENTS")
    def sums(x):
        return fp.federated_sum(x), fp.federated_secure_sum(x, 9), fp.federated_max(x)

    merged = fp.run_passes(sums, *first, "merge-aggregations")
    secure = "simulated_secure_aggregate" if first else "federated_secure_sum"
    assert (calls(merged)["federated_aggregate"], calls(merged)[secure]) == (1, 1)
    assert merged([1, 2]) == (3, 3, 2)


def test_aggregates_that_may_do_io_are_left_apart():
    add = fp.python.computation(
        lambda a, b: a + b, *[fp.parse_type("int32")] * 2, result_type=fp.parse_type("int32")
    )

    @federated("{int32}@CLIENTS")
    def sums(x):
        report = federated("int32")(lambda total: total)
        return fp.federated_aggregate(x, 0, add, add, report), fp.federated_sum(x)

    assert merge(sums) is sums

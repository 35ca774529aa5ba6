import numpy as np
import pytest

import fedplug as fp
from fedplug.extend import Pack, registry
from fedplug.testing import check_intrinsic

AGGREGATION = "{T}@CLIENTS -> T@SERVER"
FLOATS, INTS = "{float32}@CLIENTS", "{int32[2]}@CLIENTS"


def down(function):
    return lambda values: function(values, axis=0)


@pytest.mark.parametrize(
    ("intrinsic", "given"),
    [
        ("federated_sum", [INTS, down(np.sum)]),
        ("federated_sum", ["{<a=float16,b=complex64[2]>}@CLIENTS"]),
        ("federated_mean", [down(np.mean)]),
        ("federated_weighted_mean", [FLOATS, FLOATS, lambda v, w: np.average(v, weights=w)]),
        ("federated_min", [INTS, down(np.min)]),
        ("federated_max", [down(np.max)]),
        ("federated_collect", ["{<string,bool>}@CLIENTS", list]),
        ("federated_broadcast", [lambda value: value]),
        ("federated_secure_sum", [INTS, "int32", ([[1, 3]], 3), lambda v, most: np.sum(v, 0)]),
        ("federated_secure_sum_bitwidth", [INTS, "int32", ([[1, 2]], 2)]),
        ("federated_secure_modular_sum", [INTS, "int32", lambda v, m: np.sum(v, axis=0) % m]),
        ("generic_plus", ["<a=int32,b=int32>", lambda a, b: a + b]),
        ("sequence_sum", [down(np.sum)]),
        ("generic_divide", ["int32[2]", "int32[2]", lambda a, b: a / b]),
    ],
)
def test_our_intrinsics_keep_the_laws(intrinsic, given):
    check_intrinsic(intrinsic, *given)


@pytest.mark.parametrize(
    ("intrinsic", "given", "keywords"),
    [
        (fp.federated_sum, [], {}),
        (fp.federated_sum, [np.int32], {}),
        (fp.federated_sum, [[1.0, 2.0], [3.0]], {"expected": sum}),
        (fp.federated_sum, [[{"a": [1, 2], "b": 0.5}]], {}),
        (fp.federated_sum, [], {"examples": [[[1, 2]], []], "argument_type": fp.parse_type(INTS)}),
        (fp.federated_mean, [FLOATS, FLOATS], {"strategies": "reference"}),
        (lambda values: fp.federated_secure_sum(values, 9), [INTS], {"clients": [3]}),
    ],
)
def test_a_subject_can_be_given_in_many_ways(intrinsic, given, keywords):
    check_intrinsic(intrinsic, *given, **keywords)


def test_a_mistake_of_the_caller_is_no_broken_law():
    with pytest.raises(ValueError, match="federated_sum"):
        check_intrinsic("federated_summ")
    with pytest.raises(TypeError, match="Give the type"):
        check_intrinsic("generic_plus")
    with pytest.raises(ValueError, match="reference"):
        check_intrinsic("federated_sum", strategies=["referense"])


wrong = Pack("wrong", api=1)


def fold(value, zero, merge):
    add = fp.federated_computation(lambda a, b: a + b)
    report = fp.federated_computation(lambda total: total)
    return fp.federated_aggregate(
        value, np.float32(zero), add, fp.federated_computation(merge), report
    )


@wrong.intrinsic(AGGREGATION)
def bad_merge(value):
    return fold(value, 0, lambda a, b: a)


@wrong.intrinsic(AGGREGATION)
def bad_zero(value):
    return fold(value, 1, lambda a, b: a + b)


@wrong.intrinsic(AGGREGATION)
def bad_result_type(value):
    return fp.federated_collect(value)


def natively(name, function, strategy=None, lowering=True):
    if lowering:
        intrinsic = wrong.intrinsic(AGGREGATION, name=name)(lambda value: fp.federated_sum(value))
    else:
        intrinsic = wrong.declare(name, AGGREGATION)

    @wrong.implementation(intrinsic, strategy)
    async def run(context, value):
        return np.float32(function(await context.clients.gather(value, context.result_type.member)))


natively("bad_native", lambda values: sum(values[:12]))
natively("bad_on_one_strategy", lambda values: sum(values) + 1, "reference")
natively("bad_for_none", lambda values: values[0], lowering=False)
natively("bad_for_one", lambda values: np.max(np.diff(values)), lowering=False)
natively("right_on_one_strategy", sum, "reference", lowering=False)
wrong.declare("nothing", AGGREGATION)


@wrong.implementation(wrong.declare("bad_shards", AGGREGATION))
async def stop_at_an_empty_shard(context, value):
    def merge(first, second):
        return first if first[0] == 0 else [first[0] + second[0]]

    total = await context.clients.fold(value.members, [0], lambda t, v: [t[0] + v], merge)
    return np.float32(total[0])


@wrong.implementation(wrong.declare("bad_for_broadcasts", AGGREGATION))
async def assume_a_handle(context, value):
    return np.float32(sum(await context.clients.strategy.gather(value.members)))


@wrong.implementation(wrong.declare("in_place", "T -> T"))
def in_place(context, value):
    value += 1
    return value


@wrong.kernel("T -> T", elementwise=True)
def not_elementwise(xp, value):
    return value - xp.max(value)


@pytest.mark.parametrize(
    ("name", "spec", "says"),
    [
        ("bad_merge", FLOATS, "not depend on the shards.*uneven shards"),
        ("bad_zero", FLOATS, "not depend on the shards"),
        ("bad_shards", FLOATS, "not depend on the shards.*empty shards"),
        ("bad_result_type", FLOATS, "lowering of wrong/bad_result_type"),
        ("bad_native", FLOATS, "native code agrees with the lowering.*13 clients"),
        ("bad_on_one_strategy", FLOATS, "same result on every strategy.*'reference'"),
        ("bad_for_none", FLOATS, "0 clients.*IndexError"),
        ("bad_for_one", FLOATS, "1 client .*ValueError"),
        ("bad_for_broadcasts", FLOATS, "a value that all clients share"),
        ("nothing", FLOATS, "something runs it"),
        ("in_place", "float32[2]", "leaves its argument unchanged"),
        ("not_elementwise", "float32", "run at each client.*every strategy"),
    ],
)
def test_a_wrong_intrinsic_is_caught(name, spec, says):
    with fp.testing.plugins(wrong), pytest.raises(AssertionError, match=says):
        check_intrinsic(f"wrong/{name}", spec)


def test_a_wrong_answer_is_caught():
    with pytest.raises(AssertionError, match=r"gives the expected result.*2 clients"):
        check_intrinsic("federated_max", FLOATS, expected=min)


def test_an_intrinsic_may_run_on_one_strategy_alone():
    with fp.testing.plugins(wrong):
        check_intrinsic("wrong/right_on_one_strategy", FLOATS, expected=sum)


def test_a_strategy_that_cannot_start_is_skipped_aloud():
    pack = Pack("needy", api=1)
    pack.strategy("needy", lambda address: None)
    with fp.testing.plugins(pack), pytest.warns(UserWarning, match="Skipped the strategy 'needy'"):
        check_intrinsic("federated_sum")


def test_a_pack_is_added_only_once():
    with fp.testing.plugins(wrong), fp.testing.plugins(wrong):
        assert len(registry().intrinsics.claims(bad_zero.uri)) == 1
    assert bad_zero.uri not in registry().intrinsics

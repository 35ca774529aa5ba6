import pytest

import fedplug as fp
from fedplug import ir
from fedplug.extend import Effect, Effects
from tests.ir.trees import (
    AT_CLIENTS,
    AT_SERVER,
    INT,
    LOG,
    PURE,
    RANDOM,
    UNARY,
    at,
    data,
    fn,
    let,
    mapped,
    pack,
    ref,
    struct,
)

F = ref("f", UNARY)
CALL_F = ir.Call(F, data())
APPLY = fn("f", CALL_F, UNARY)


@pytest.fixture(autouse=True)
def _functions():
    with fp.testing.plugins(pack):
        yield


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (ir.Call(PURE, data()), Effect.NONE),
        (ir.Call(PURE, ir.Call(RANDOM, data())), Effect.RANDOM),
        (fn("x", ir.Call(LOG, data())), Effect.NONE),
        (CALL_F, Effect.UNKNOWN),
        (let("f", PURE, CALL_F), Effect.NONE),
        (let("f", RANDOM, "f", fn("x", CALL_F), CALL_F), Effect.RANDOM),
        (let("f", LOG, "f", PURE, CALL_F), Effect.NONE),
        (let("s", struct(RANDOM), ir.Call(at(ref("s", [UNARY]), 0), data())), Effect.RANDOM),
        (ir.Call(APPLY, PURE), Effect.NONE),
        (ir.Call(APPLY, LOG), Effect.UNKNOWN),
        (mapped(RANDOM, data(spec=AT_CLIENTS)), Effect.RANDOM),
        (ir.Call(ir.Intrinsic("whatever", UNARY), data()), Effect.UNKNOWN),
        (ir.Intrinsic("whatever", INT), Effect.UNKNOWN),
        (ir.Intrinsic("generic_zero", AT_SERVER), Effect.NONE),
    ],
    ids=str,
)
def test_the_effect_of_evaluating(tree, expected):
    assert Effects().of_evaluating(tree) is expected


def test_the_effect_of_calling():
    assert Effects().of_calling(fn("x", ir.Call(RANDOM, data()))) is Effect.RANDOM


def test_locals_are_judged_in_their_scope():
    inner = let("x", ir.Call(ref("g", UNARY), data()), "y", CALL_F, data())
    tree = let("f", RANDOM, "g", F, "f", PURE, struct(inner, fn("f", inner, UNARY)))
    effects, seen = Effects(), []

    def record(node, scope):
        if node is inner:
            seen.append(effects.of_locals(node, scope))
        return node

    ir.transform_scoped(tree, record)
    assert seen == [[Effect.RANDOM, Effect.NONE], [Effect.RANDOM, Effect.UNKNOWN]]

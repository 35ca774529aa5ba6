"""The passes that rename, drop, inline and merge locals, as text before and after."""

import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from tests.ir.trees import (
    AT_CLIENTS,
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
    ref,
    struct,
)

pytestmark = pytest.mark.usefixtures("effects")

a, b, x, y, z, f = data("a"), data("b"), ref("x"), ref("y"), ref("z"), ref("f", UNARY)
PAIR = fp.StructType([INT, INT])
SAME = None


def pure(value):
    return ir.Call(PURE, value)


def random(value):
    return ir.Call(RANDOM, value)


def log(value):
    return ir.Call(LOG, value)


def cases(*rows):
    return pytest.mark.parametrize(("tree", "expected"), rows, ids=[str(row[0]) for row in rows])


def check(name, tree, expected):
    result = fp.run_passes(tree, name)
    if expected is SAME:
        assert result is tree, result
    else:
        assert str(result) == expected
        assert result.type_signature == tree.type_signature
        assert fp.run_passes(result, name) is result


@cases(
    (let("y", b, let("x", a, b)), "b"),
    (let(b), "b"),
    (let("x", a, x), SAME),
    (let("x", a, "y", x, b), "b"),
    (let("x", a, "x", b, x), "(let x=b in x)"),
    (let("x", random(a), b), "b"),
    (let("x", a, "y", log(x), b), SAME),
    (let("f", PURE, fn("x", let("y", ir.Call(f, x), x))), "(x -> x)"),
    (let("f", LOG, fn("x", let("y", ir.Call(f, x), x))), SAME),
    (fn("f", let("y", ir.Call(f, a), b), UNARY), SAME),
)
def test_remove_unused_locals(tree, expected):
    check("remove-unused-locals", tree, expected)


@cases(
    (
        let("a", data(), "a", ref("a"), let("a", data(), "a", ref("a"), ref("a"))),
        "(let a=data,_var1=a in (let _var2=data,_var3=_var2 in _var3))",
    ),
    (let("x", x, struct(x, ref("_var1"))), "(let _var2=x in <_var2,_var1>)"),
    (let("x", a, fn("y", x)), SAME),
)
def test_uniquify_names(tree, expected):
    check("uniquify-names", tree, expected)


@cases(
    (let("x", z, struct(x, x)), "<z,z>"),
    (let("x", at(ref("p", PAIR), 0), fn("y", struct(x, x))), "(y -> <p[0],p[0]>)"),
    (let("p", struct(x, y), struct(at(ref("p", PAIR), 1), at(ref("p", PAIR), 0))), "<y,x>"),
    (let("x", pure(a), "y", pure(x), y), "pure(pure(a))"),
    (let("x", y, fn("y", x)), "(_var1 -> y)"),
    (let("f", fn("y", y), fn("x", ir.Call(f, x))), "(x -> (y -> y)(x))"),
    (let("x", pure(a), struct(x, x)), SAME),
    (let("x", pure(a), "y", x, struct(y, y)), "(let x=pure(a) in <x,x>)"),
    (let("x", pure(a), "y", x, struct(x, y, y)), "(let x=pure(a) in <x,x,x>)"),
    (let("x", pure(a), fn("y", x)), SAME),
    (let("x", random(a), ir.Lambda(None, None, x)), SAME),
    (let("x", log(a), "y", log(b), struct(x, y)), "<log(a),log(b)>"),
    (let("x", log(a), "y", log(b), struct(y, x)), "(let x=log(a) in <log(b),x>)"),
    (let("x", log(a), struct(log(b), x)), SAME),
    (let("x", log(a), "y", log(b), x), SAME),
    (let("x", data("a", (np.int32, [2])), ref("x", (np.int32, [None]))), SAME),
)
def test_inline_locals(tree, expected):
    check("inline-locals", tree, expected)


@cases(
    (let("x", a, x), "a"),
    (ir.Call(fn("x", pure(x)), a), "pure(a)"),
    (ir.Call(fn("f", ir.Call(f, ir.Call(f, a)), UNARY), fn("x", log(x))), "log(log(a))"),
    (ir.Call(ir.Call(fn("x", fn("y", struct(x, y))), y), x), "<y,x>"),
    (let("y", let("x", pure(a), pure(x)), struct(y, y)), "(let y=pure(pure(a)) in <y,y>)"),
    (ir.Call(fn("x", struct(x, x)), random(a)), "(let _var1=random(a) in <_var1,_var1>)"),
    (ir.Call(fn("x", b), log(a)), "(let _var1=log(a) in b)"),
    (struct(random(a), random(a)), SAME),
    (fn("x", pure(pure(x))), SAME),
)
def test_remove_lambdas_and_blocks(tree, expected):
    check("remove-lambdas-and-blocks", tree, expected)


def test_removing_lambdas_does_not_grow_exponentially():
    add = data("add", fp.FunctionType(PAIR, INT))
    tree = a
    for _ in range(60):
        tree = ir.Call(fn("x", ir.Call(add, struct(x, x))), tree)
    result = fp.run_passes(tree, "remove-lambdas-and-blocks")
    assert len(result.locals) == 59
    assert str(result).count("add(") == 60
    assert str(result).count("let") == 1


CLIENT_DATA = data("c", AT_CLIENTS)


@cases(
    (struct(pure(a), pure(a)), "(let _var1=pure(a) in <_var1,_var1>)"),
    (
        let("x", pure(pure(a)), "y", pure(pure(a)), struct(x, y)),
        "(let _var1=pure(a),x=pure(_var1) in <x,x>)",
    ),
    (
        struct(mapped(fn("x", x), CLIENT_DATA), mapped(fn("y", y), CLIENT_DATA)),
        "(let _var1=federated_map(<(x -> x),c>) in <_var1,_var1>)",
    ),
    (let("x", a, "y", a, a), SAME),
    (struct(pure(a), pure(b)), SAME),
    (struct(pure(x), let("x", a, pure(x))), SAME),
    (struct(random(a), random(a), log(a), log(a)), SAME),
    (struct(mapped(RANDOM, CLIENT_DATA), mapped(RANDOM, CLIENT_DATA)), SAME),
)
def test_dedupe_calls(tree, expected):
    check("dedupe-calls", tree, expected)


@pytest.mark.parametrize("name", ["dedupe-calls", "compile-to-tensorflow"])
def test_random_minus_random_stays_nonzero(name):
    import tensorflow as tf

    draw = fp.tensorflow.computation(lambda: tf.random.uniform([]))
    minus = fp.tensorflow.computation(lambda p, q: p - q, np.float32, np.float32)
    difference = fp.federated_computation(lambda: minus(draw(), draw()))
    with fp.deployment(seed=1):
        assert fp.run_passes(difference, name)() != 0

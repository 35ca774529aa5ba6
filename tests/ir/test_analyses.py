import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from tests.ir.trees import INT, PURE, at, chain, data, fn, let, ref, struct

PAIR = fp.StructType([INT, INT])


def test_an_unbound_reference_is_built_and_then_found():
    tree = fn("x", struct(ref("x"), ref("y")))
    assert ir.free_variables(tree) == {"y"}
    assert ir.check_references(tree) == {"y": INT}


def test_a_mistyped_reference_is_built_and_then_found():
    tree = let("x", data(), ref("x", np.float32))
    with pytest.raises(TypeError, match="the value bound to 'x'"):
        ir.check_references(tree)


def test_a_block():
    x, y = ref("arg", PAIR), at(ref("x", PAIR), 0)
    block = let("x", x, "y", y, ref("y"))
    assert str(block) == "(let x=arg,y=x[0] in y)"
    assert block.type_signature == INT
    assert list(block.locals) == [("x", x), ("y", y)]
    assert block.result == ref("y")
    assert repr(block).startswith("Block([('x', Reference('arg', StructType(")
    assert eval(repr(block), {**vars(ir), **vars(fp.types)}) == block
    proto = fp.serialization.to_proto(block)
    assert [local.name for local in proto.block.local] == ["x", "y"]
    assert fp.serialization.from_proto(proto.block.local[1].value) == y
    assert proto.block.result.reference.name == "y"
    assert fp.serialization.from_proto(proto) == block


def test_let_is_sequential_and_may_shadow(strategy):
    body = let("y", ref("x"), "x", ir.Literal(2), "z", ref("x"), struct(ref("y"), ref("z")))
    assert fp.Computation.from_ir(fn("x", body))(1) == (1, 2)


def test_trees_are_equal_up_to_renaming():
    assert ir.trees_equal(let("a", data(), ref("a")), let("b", data(), ref("b")))
    assert not ir.trees_equal(ref("a"), ref("b"))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (let("a", data(), "b", ref("a"), ref("a")), let("b", data(), "a", ref("b"), ref("a"))),
        (let("a", data("one"), data()), let("a", data("two"), data())),
        (let("a", data(), data()), let("a", data(spec=np.float32), data())),
    ],
)
def test_trees_differ(left, right):
    assert not ir.trees_equal(left, right)
    assert not ir.trees_equal(right, left)


IDENTITY = fn("x", ref("x"))


@pytest.mark.parametrize(
    "tree",
    [
        let("x", ref("x"), IDENTITY),
        let("x", ref("x"), data()),
        struct(IDENTITY, IDENTITY),
    ],
    ids=str,
)
def test_names_that_are_not_unique(tree):
    with pytest.raises(ir.NonuniqueNameError, match="'x'") as caught:
        ir.check_has_unique_names(tree)
    assert isinstance(caught.value, ValueError)
    ir.check_has_unique_names(ir.uniquify_names(tree))


def consuming(tree):
    return set(map(str, ir.extract_nodes_consuming(tree, lambda node: node == data("secret"))))


def test_nodes_consume_through_references():
    tree = let("x", data("secret"), "y", ir.Call(PURE, ref("x")), struct(ref("y"), data()))
    assert consuming(tree) == {"secret", "x", "pure(x)", "y", "<y,data>", str(tree)}


def test_a_block_consumes_its_unused_locals():
    assert consuming(let("x", data("secret"), data())) == {"secret", "(let x=secret in data)"}


def test_a_shadowed_name_does_not_consume():
    tree = let("x", data("secret"), struct(IDENTITY, let("x", data(), ref("x"))))
    assert consuming(tree) == {"secret", str(tree)}


def test_insert_local():
    once = ir.insert_local(IDENTITY, "y", data())
    assert str(once) == "(x -> (let y=data in x))"
    assert str(ir.insert_local(once, "z", ref("x"))) == "(x -> (let z=x,y=data in x))"


def test_insert_local_needs_a_lambda_with_unique_names():
    with pytest.raises(TypeError, match="lambda"):
        ir.insert_local(data(), "y", data())
    with pytest.raises(ir.NonuniqueNameError):
        ir.insert_local(fn("x", IDENTITY), "y", data())
    with pytest.raises(ir.NonuniqueNameError):
        ir.insert_local(IDENTITY, "x", data())


def test_analyses_take_any_depth():
    tree = chain(2000, nested=True)
    unique = ir.uniquify_names(tree)
    ir.check_has_unique_names(unique)
    assert ir.trees_equal(tree, unique)
    source = ref("x", tree.parameter_type)
    assert len(ir.extract_nodes_consuming(tree, lambda node: node == source)) == 2 + 2 * 2000

import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from tests.helpers import federated, stage_modes
from tests.ir.trees import AT_CLIENTS, INT, PURE, at, data, fn, let, mapped, ref, struct


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (struct(ref("x"), ref("z")), "<y,z>"),
        (fn("y", struct(ref("x"), ref("y"))), "(_var1 -> <y,_var1>)"),
        (fn("y", struct(ref("x"), ref("_var1"))), "(_var2 -> <y,_var1>)"),
        (let("y", ref("x"), "x", ref("y"), ref("x")), "(let _var1=y,x=_var1 in x)"),
    ],
)
def test_substitution_does_not_capture(tree, expected):
    assert str(ir.substitute(tree, {"x": ref("y")})) == expected


def test_substitution_is_simultaneous_and_leaves_bound_names():
    swap = {"x": ref("y"), "y": ref("x")}
    assert str(ir.substitute(struct(ref("x"), ref("y")), swap)) == "<y,x>"
    closed = fn("x", ref("x"))
    assert ir.substitute(closed, swap) is closed


def test_substitution_keeps_the_type():
    wide = ref("x", (np.int32, [None]))
    result = ir.substitute(wide, {"x": ir.Literal(np.int32([1, 2]))})
    assert result.type_signature == wide.type_signature
    with pytest.raises(TypeError):
        ir.substitute(wide, {"x": data()})


def resolved(tree):
    return str(ir.transform_scoped(tree, lambda node, scope: scope.resolve(node)))


def test_a_scope_resolves_references_and_selections():
    pair = struct(data("a"), data("b"))
    assert resolved(let("p", pair, at(ref("p", pair.type_signature), 1))) == "(let p=<a,b> in b)"


def test_a_scope_does_not_resolve_into_a_shadowed_name():
    assert resolved(let("y", ref("x"), fn("x", ref("y")))) == "(let y=x in (x -> y))"
    assert resolved(let("x", ref("x"), ref("x"))) == "(let x=x in x)"


def test_one_shared_node_is_seen_in_each_of_its_scopes():
    shared = ir.Call(PURE, ref("x"))
    tree = struct(let("x", data("a"), shared), let("x", data("b"), shared), shared)
    assert resolved(tree) == "<(let x=a in pure(a)),(let x=b in pure(b)),pure(x)>"


def test_shared_subtrees_are_not_unfolded():
    tree, add = ref("x"), data("add", fp.FunctionType([INT, INT], INT))
    for _ in range(100):
        tree = ir.Call(add, struct(tree, tree))
    assert ir.transform_scoped(tree, lambda node, scope: node) is tree
    assert ir.free_variables(ir.substitute(tree, {"x": ref("y")})) == {"y"}


def test_preorder_stops_at_a_replacement():
    tree = ir.Call(PURE, ir.Call(PURE, data()))
    result = ir.transform_preorder(struct(tree), lambda n: ref("x") if ir.called_uri(n) else None)
    assert str(result) == "<x>"


def test_a_built_function_avoids_the_names_it_uses():
    used = ref("arg")
    assert str(ir.function(INT, lambda arg: struct(arg, used), used)) == "(_var1 -> <_var1,arg>)"


def test_inlining_runs_a_value_intrinsic_once():
    tree = let("x", ir.Intrinsic("noise", INT), struct(ref("x"), ref("x")))
    assert ir.inline(tree) is tree


def test_inlining_keeps_placed_values_out_of_a_closure():
    whole = ref("p", fp.StructType([INT, AT_CLIENTS]))
    tree = fn("p", mapped(fn("x", at(whole, 0)), at(whole, 1)), whole.type_signature)
    expected = "(p -> (let _var1=p[0] in federated_map(<(x -> _var1),p[1]>)))"
    assert str(fp.run_passes(tree, "remove-lambdas-and-blocks")) == expected
    assert str(fp.run_passes(tree, "remove-lambdas-and-blocks", "inline-locals")) == expected


def test_a_closure_over_an_unplaced_parameter_is_fused():
    scale = fp.tensorflow.computation(lambda x, rate: x * rate, np.float32, np.float32)

    @federated("float32", "{float32}@CLIENTS")
    def total(rate, values):
        scaled = fp.federated_computation(lambda x: scale(x, rate), np.float32)
        return fp.federated_sum(fp.federated_map(scaled, values))

    with fp.deployment(strategy="compiled"), stage_modes() as modes:
        assert total(2.0, [1.0, 2.0, 3.0]) == 12.0
    assert modes == ["graph"]

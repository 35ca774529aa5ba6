import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from fedplug.extend import Pack, call_intrinsic
from tests.helpers import federated
from tests.ir.trees import (
    AT_CLIENTS,
    AT_SERVER,
    LOG,
    PURE,
    at,
    chain,
    data,
    fn,
    let,
    mapped,
    ref,
    struct,
)

pytestmark = pytest.mark.usefixtures("effects")

X = ref("x", AT_CLIENTS)
IDENTITY, CONSTANT = fn("arg", ref("arg")), fn("arg", data())
FUSED = "federated_map(<(arg -> (arg -> arg)((arg -> data)(arg))),x>)"


def fuse(tree):
    return fp.run_passes(tree, "fuse-federated-maps")


def test_two_chained_maps_become_one():
    tree = mapped(IDENTITY, mapped(CONSTANT, X))
    assert str(tree) == "federated_map(<(arg -> arg),federated_map(<(arg -> data),x>)>)"
    assert str(fuse(tree)) == FUSED
    assert str(fuse(let("b", data(), tree))) == f"(let b=data in {FUSED})"


def test_maps_at_the_server_are_fused():
    once = call_intrinsic("federated_apply", PURE, ref("x", AT_SERVER))
    twice = call_intrinsic("federated_apply", LOG, once)
    assert str(fuse(twice)) == "federated_apply(<(arg -> log(pure(arg))),x>)"


def test_ten_add_ones_become_one_map(strategy):
    fused = fuse(fp.Computation.from_ir(chain(10, nested=True)))
    assert str(fused.ir).count("federated_map") == 1
    assert fused([1]) == [11]


def test_maps_of_different_types(strategy):
    import tensorflow as tf

    cast = fp.tensorflow.computation(lambda x: tf.cast(x, tf.float32), np.int32)
    add_one = fp.tensorflow.computation(lambda x: x + 1, np.float32)
    fused = fuse(fn("x", mapped(add_one.ir, mapped(cast.ir, X)), AT_CLIENTS))
    assert str(fused).count("federated_map") == 1
    [result] = fp.Computation.from_ir(fused)([1])
    assert (result, result.dtype) == (2.0, np.float32)


@pytest.mark.parametrize(
    "tree",
    [
        mapped(IDENTITY, X),
        mapped(IDENTITY, let("b", data(), mapped(IDENTITY, X))),
        mapped(IDENTITY, at(struct(mapped(IDENTITY, X)), 0)),
        mapped(LOG, mapped(LOG, X)),
        mapped(ir.Call(fn("n", PURE), data()), mapped(PURE, X)),
    ],
    ids=str,
)
def test_unchanged(tree):
    assert fuse(tree) is tree


def test_the_new_parameter_captures_nothing():
    tree = mapped(fn("y", ref("arg")), mapped(PURE, X))
    assert str(fuse(tree)) == "federated_map(<(_var1 -> (y -> arg)(pure(_var1))),x>)"


def test_adding_it_to_the_default_pipeline_fuses_traced_code():
    add_one = federated("int32")(lambda x: x + 1)

    @federated("{int32}@CLIENTS")
    def add_three(values):
        for _ in range(3):
            values = fp.federated_map(add_one, values)
        return values

    spy, seen = Pack("spy", api=1), []
    look = spy.compiler_pass("look", phase="optimize", after="fuse-federated-maps")
    look(lambda node: seen.append(str(node)) or node)
    with fp.testing.plugins(spy), fp.deployment(passes=["+fuse-federated-maps", "+spy/look"]):
        assert add_three([1, 2]) == [4, 5]
    assert [text.count("federated_map") for text in seen] == [1]

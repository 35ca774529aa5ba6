"""The limits reach into TensorFlow's graphs and JAX's modules."""

import os

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug import ir
from tests.helpers import tensorflow
from tests.test_limits import refuses, written


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_graph(edit):
    proto = tensorflow()(lambda: tf.fill([2], 1.0)).to_proto()
    graph = tf.compat.v1.GraphDef.FromString(proto.tensorflow.graph_def.value)
    edit(graph)
    proto.tensorflow.graph_def.Pack(graph)
    return proto


def constants(count, size, dtype=tf.float32, **values):
    def edit(graph):
        for number in range(count):
            tensor = graph.node.add(name=f"c{number}", op="Const").attr["value"].tensor
            tensor.MergeFrom(type(tensor)(dtype=dtype.as_datatype_enum, **values))
            tensor.tensor_shape.dim.add(size=size)

    return edit


def functions(count, callees):
    def edit(graph):
        for number in range(count):
            function = graph.library.function.add()
            function.signature.name = f"f{number}"
            for callee in callees(number):
                function.node_def.add(op="PartitionedCall").attr["f"].func.name = f"f{callee}"

    return edit


def huge_fill(graph):
    [sizes] = [node for node in graph.node if node.name.endswith("dims")]
    sizes.attr["value"].tensor.CopyFrom(tf.make_tensor_proto([2**20, 2**20]))


def many_outputs(graph):
    graph.node.add(name="u", op="Unpack").attr["num"].i = 2**31


GRAPHS = {
    "one constant": (constants(1, 2**40, float_val=[1]), "too large"),
    "many constants": (constants(9, 2**26, float_val=[1]), "constants"),
    "a long text": (constants(1, 2**22, tf.string, string_val=[b"a" * 1000]), "constants"),
    "a fill": (huge_fill, "too large"),
    "outputs": (many_outputs, "limit of 20 times"),
    "recursion": (functions(2, lambda number: [1 - number]), "calls itself"),
    "doubling": (functions(40, lambda number: [number - 1] * 2), "limit of 20 times"),
    "a deep chain": (functions(200, lambda number: [number - 1]), "nested too deeply"),
}


@pytest.mark.parametrize(("edit", "cause"), GRAPHS.values(), ids=GRAPHS)
def test_a_graph_past_the_limits_needs_trust(edit, cause):
    refuses(with_graph(edit), cause)
    with pytest.raises(ValueError, match=cause):
        fp.Computation.from_proto(with_graph(edit))
    assert str(fp.load("p.pb", trusted=True).type_signature) == "( -> float32[2])"


def test_each_use_of_a_payload_counts():
    payload = fp.Computation.from_proto(with_graph(constants(1, 2**27, float_val=[1]))).ir
    f = ir.Reference("f", payload.type_signature)
    uses = ir.Block([("f", payload)], ir.Struct([ir.Call(f)] * 5))
    refuses(ir.Lambda(None, None, uses), "constants")


def test_jax_payloads_are_held_to_the_same_limits():
    jax = pytest.importorskip("jax")
    huge = fp.jax.computation(lambda x: jax.numpy.full((2**16, 2**16), x).sum(), np.float32)
    refuses(huge.ir, "too large")
    step = jax.jit(lambda x: x + 1)
    module = jax.export.export(jax.jit(lambda x: step(x)))(np.float32(0))
    sound = ir.Compiled("jax", bytes(module.serialize()), huge.type_signature)
    assert sound.content.count(module.mlir_module_serialized) == 1
    cut = module.mlir_module_serialized[:40].ljust(len(module.mlir_module_serialized), b"\xff")
    content = sound.content.replace(module.mlir_module_serialized, cut)
    refuses(ir.Compiled("jax", content, huge.type_signature), "jax payload")
    assert fp.load(written(sound)).ir == sound


def test_a_crash_in_reading_a_jax_payload_is_an_error():
    pytest.importorskip("jax")
    from fedplug_jax import isolation

    class Fatal(bytes):
        def __reduce__(self):
            return os.abort, ()

    with pytest.raises(ValueError, match="JAX crashed"):
        isolation.outline(ir.Compiled("jax", Fatal(), fp.parse_type("( -> int32)")))

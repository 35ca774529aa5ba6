"""Graphs that hide an op from `load`. At worst, each would write a file in the test's folder."""

import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import tensorflow

raw = tf.raw_ops


def after(op, value):
    with tf.control_dependencies([op]):
        return tf.identity(value)


def write(path):
    return after(tf.io.write_file(path, "x"), path)


def edited(computation, edit):
    proto = computation.to_proto()
    graph = tf.compat.v1.GraphDef.FromString(proto.tensorflow.graph_def.value)
    edit(graph, proto.tensorflow)
    proto.tensorflow.graph_def.Pack(graph)
    return fp.Computation.from_proto(proto)


def find(nodes, op):
    return next(node for node in nodes if node.op == op)


def refused(computation, folder, op):
    """Returns the program, loaded with trust, once it has been refused without."""
    fp.save(computation, folder / "program.pb")
    with pytest.raises(PermissionError, match=op):
        fp.load(folder / "program.pb")
    assert [path.name for path in folder.iterdir()] == ["program.pb"]
    return fp.load(folder / "program.pb", trusted=True)


def in_a_branch(path):
    return tf.switch_case(tf.size([0]), [lambda: tf.constant(path), lambda: write(path)])


def in_a_condition(path):
    return tf.while_loop(lambda i: after(write(path), i < 1), lambda i: [i + 1], [0])


def in_a_gradient(path):
    @tf.custom_gradient
    def same(x):
        return x, lambda upstream: after(write(path), upstream)

    x = tf.constant(1.0)
    return tf.gradients(tf.function(same)(x), x)


@pytest.mark.parametrize("writer", [in_a_branch, in_a_condition, in_a_gradient])
def test_an_op_is_seen_wherever_it_is(tmp_path, writer):
    payload = fp.tensorflow.computation(lambda: writer(str(tmp_path / "written")))
    refused(payload, tmp_path, "WriteFile")()
    assert (tmp_path / "written").exists()


def test_a_serialized_dataset_may_hold_anything(tmp_path):
    writing = tf.data.Dataset.from_tensors(str(tmp_path / "written")).map(write)
    variant = tf.data.experimental.to_variant(writing)
    serialized = raw.DatasetToGraphV2(input_dataset=variant, external_state_policy=1).numpy()

    @tensorflow("string")
    def read(graph):
        variant = raw.DatasetFromGraph(graph_def=graph)
        return tf.data.experimental.from_variant(variant, writing.element_spec).get_single_element()

    refused(read, tmp_path, "DatasetFromGraph")(serialized)
    assert (tmp_path / "written").exists()


def test_the_name_of_a_cache_cannot_be_fed(tmp_path):
    def bind_the_name(graph, message):
        message.parameter.tensor.tensor_name = find(graph.node, "CacheDatasetV2").input[1] + ":0"

    cached = tensorflow("string")(lambda _: tf.data.Dataset.range(2).cache())
    refused(edited(cached, bind_the_name), tmp_path, "CacheDataset")(str(tmp_path / "cache"))
    assert (tmp_path / "cache.index").exists()


def test_a_caller_cannot_fill_in_where_to_print(tmp_path):
    def make_a_template(graph, _):
        [function] = graph.library.function
        function.signature.attr.add(name="stream", type="string")
        find(function.node_def, "PrintV2").attr["output_stream"].placeholder = "stream"
        call = find(graph.node, "StatefulPartitionedCall")
        call.attr["f"].func.attr["stream"].s = f"file://{tmp_path}/written".encode()

    printing = tensorflow("int32")(lambda x: tf.function(lambda: after(tf.print(x), x))())
    refused(edited(printing, make_a_template), tmp_path, "PrintV2 as a template")


def name_an_op(graph, _):
    find(graph.node, "PartitionedCall").attr["f"].func.name = "WriteFile"


def name_a_function_like_an_op(graph, _):
    graph.library.function[0].signature.name = "WriteFile"
    find(graph.node, "PartitionedCall").attr["f"].func.name = "WriteFile"


def name_an_outside_gradient(graph, _):
    own = graph.library.function[0].signature.name
    graph.library.gradient.add(function_name=own, gradient_func="__inference_write_1")


def name_a_function_in_an_attribute_of_another(graph, _):
    inner = find(graph.node, "PartitionedCall").attr["f"].func.attr["g"]
    inner.list.func.add(name="WriteFile")


@pytest.mark.parametrize(
    "edit",
    [
        name_an_op,
        name_a_function_like_an_op,
        name_an_outside_gradient,
        name_a_function_in_an_attribute_of_another,
    ],
)
def test_only_the_payloads_own_functions_may_be_named(tmp_path, edit):
    call = tensorflow("int32")(lambda x: tf.function(lambda y: y + 1)(x))
    refused(edited(call, edit), tmp_path, "(WriteFile|write_1) as a function")


@pytest.mark.parametrize("dtype", [tf.resource, tf.variant])
def test_a_handle_or_a_variant_cannot_be_a_constant(tmp_path, dtype):
    def forge(graph, _):
        find(graph.node, "Const").attr["value"].tensor.dtype = dtype.as_datatype_enum

    refused(edited(fp.tensorflow.constant(1), forge), tmp_path, f"Const of a {dtype.name}")


SIGNATURE = {"output_types": [tf.int32], "output_shapes": [[]]}
UNMARKED = {
    "Abort": lambda text: after(raw.Abort(), text),
    "Batch": lambda text: raw.Batch(
        in_tensors=[[text]],
        num_batch_threads=1,
        max_batch_size=1,
        batch_timeout_micros=1,
        grad_timeout_micros=1,
        shared_name="between calls",
    )[0],
    "DecodeProtoV2 with a file": lambda text: tf.io.decode_proto(text, "M", [], [], "types.pb")[0],
    "FixedUnigramCandidateSampler with a file": lambda _: tf.random.fixed_unigram_candidate_sampler(
        [[0]], 1, 1, False, 2, "words.txt"
    )[0],
    "InplaceAdd": lambda text: raw.InplaceAdd(x=tf.size(text)[None], i=[0], v=[1]),
    "IteratorV2 with a shared name": lambda _: raw.IteratorGetNext(
        iterator=raw.IteratorV2(shared_name="theirs", container="", **SIGNATURE), **SIGNATURE
    ),
    "ParseTensor of a resource": lambda text: raw.ReadVariableOp(
        resource=tf.io.parse_tensor(text, tf.resource), dtype=tf.int32
    ),
}


@pytest.mark.parametrize("op", UNMARKED)
def test_ops_that_look_pure_need_trust(tmp_path, op):
    refused(tensorflow("string")(lambda text: UNMARKED[op](text)), tmp_path, op)


@pytest.mark.parametrize("op", ["XlaCallModule", "XlaCustomCallV2", "MlirPassthroughOp", "Future"])
def test_ops_that_carry_code_need_trust(tmp_path, op):
    def replace(graph, _):
        find(graph.node, "Const").op = op

    refused(edited(fp.tensorflow.constant(1), replace), tmp_path, op)


def test_text_as_data_needs_no_trust(tmp_path):
    @tensorflow("string")
    def parse(line):
        word, number = tf.io.decode_csv(tf.strings.strip(line), ["", 0])
        copy = tf.io.parse_tensor(tf.io.serialize_tensor(number), tf.int32)
        return tf.strings.regex_replace(tf.strings.upper(word), "A", "4"), raw.Snapshot(input=copy)

    fp.save(parse, tmp_path / "program.pb")
    assert fp.load(tmp_path / "program.pb")(" cat,3 ") == (b"C4T", 3)

import os

import pytest
import tensorflow as tf

import fedplug as fp
from fedplug.serialization import computation_pb2 as pb
from tests.helpers import federated, tensorflow

total = federated("{int32}@CLIENTS")(lambda x: fp.federated_sum(x))


def saved(computation, folder):
    fp.save(computation, folder / "program.pb")
    return folder / "program.pb"


def test_a_file_is_one_message_with_high_level_uris(tmp_path, strategy):
    path = saved(total, tmp_path)
    assert pb.Computation.FromString(path.read_bytes()) == total.to_proto()
    assert fp.load(str(path)) == total
    assert fp.load(path)([1, 2]) == 3
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = saved(total, tmp_path)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*program\.pb"):
        fp.save(federated("int32")(lambda x: x), path)
    assert fp.load(path) == total
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_a_link_and_a_files_mode(tmp_path):
    path, link = saved(federated("int32")(lambda x: x), tmp_path), tmp_path / "link.pb"
    path.chmod(0o600)
    link.symlink_to(path)
    fp.save(total, link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, fp.load(path)) == (True, 0o600, total)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda _: b"not a program", lambda good: good[:-9]]
)
def test_a_damaged_file_is_named(tmp_path, damage):
    path = saved(total, tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises((ValueError, TypeError), match=r"program\.pb"):
        fp.load(path)


def after(op, value):
    with tf.control_dependencies([op]):
        return tf.identity(value)


def in_a_dataset(path):
    return tf.data.Dataset.from_tensors(path).map(tf.io.read_file).get_single_element()


UNSAFE = {
    "WriteFile": lambda path: after(tf.io.write_file(path, "x"), path),
    "ReadFile": tf.function(in_a_dataset),
    "TextLineDataset": lambda path: tf.data.TextLineDataset(path),
    "CacheDataset": lambda path: tf.data.Dataset.range(2).cache(path),
    "EagerPyFunc": lambda path: tf.py_function(lambda p: p, [path], tf.string),
    "MatchingFiles": tf.io.matching_files,
    "PrintV2 with a file": lambda path: after(tf.print(path, output_stream="file://log"), path),
}


@pytest.mark.parametrize("op", UNSAFE)
def test_ops_that_reach_outside_need_trust(tmp_path, op):
    payload = tensorflow("string")(lambda path: UNSAFE[op](path))
    path = saved(federated("string")(lambda x: payload(x)), tmp_path)
    with pytest.raises(PermissionError, match=rf"program\.pb uses .*{op}"):
        fp.load(path)
    assert fp.load(path, trusted=True).type_signature.parameter == payload.type_signature.parameter


def test_a_trusted_program_does_its_io(tmp_path, strategy):
    path = saved(tensorflow("string")(UNSAFE["WriteFile"]), tmp_path)
    fp.load(path, trusted=True)(str(tmp_path / "written"))
    assert (tmp_path / "written").read_text() == "x"


def test_private_state_randomness_and_printing_need_no_trust(tmp_path):
    @tensorflow("int64")
    def program(n):
        tf.print("running")
        data = tf.data.Dataset.range(n).cache().shuffle(9).prefetch(1)
        return tf.Variable(data.reduce(n, tf.add)) + tf.random.uniform([], 0, 1, tf.int64)

    assert fp.load(saved(program, tmp_path))(4) == 10


def test_a_dataset_bound_as_a_serialized_graph_needs_trust_and_runs(tmp_path):
    def double(serialized):
        variant = tf.raw_ops.DatasetFromGraph(graph_def=serialized)
        data = tf.data.experimental.from_variant(variant, tf.TensorSpec((), tf.int32))
        doubled = tf.data.experimental.to_variant(data.map(lambda x: x * 2))
        return tf.raw_ops.DatasetToGraphV2(input_dataset=doubled)

    proto = tensorflow("string")(double).to_proto()
    proto.type.CopyFrom(tensorflow("int32*")(lambda data: data).to_proto().type)
    for binding in (proto.tensorflow.parameter, proto.tensorflow.result):
        binding.sequence.graph_def_tensor_name = binding.tensor.tensor_name
    path = saved(fp.Computation.from_proto(proto), tmp_path)
    with pytest.raises(PermissionError, match="DatasetFromGraph"):
        fp.load(path)
    assert fp.load(path, trusted=True)([1, 2]) == [2, 4]


def test_payloads_from_two_processes_may_share_a_function_name():
    def payload(factor):
        proto = tensorflow("int32")(lambda x: tf.function(lambda y: y * factor)(x)).to_proto()
        graph = tf.compat.v1.GraphDef.FromString(proto.tensorflow.graph_def.value)
        graph.library.function[0].signature.name = "clash"
        for node in graph.node:
            if "f" in node.attr:
                node.attr["f"].func.name = "clash"
        proto.tensorflow.graph_def.Pack(graph)
        return fp.Computation.from_proto(proto)

    twice, thrice = payload(2), payload(3)
    both = federated("{int32}@CLIENTS")(
        lambda x: fp.federated_map(thrice, fp.federated_map(twice, x))
    )
    assert (twice(1), thrice(1), both([1, 2])) == (2, 3, [6, 12])


def test_saving_writes_into_a_pipe_and_leaves_it_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        fp.save(total, pipe)
        assert pb.Computation.FromString(reader.read()) == total.to_proto()
    assert pipe.is_fifo()


@pytest.mark.parametrize("parameter", ["", "<>", "bool", "<int32>", "<<>,string>"])
def test_every_intrinsic_is_refused_at_a_type_that_it_cannot_have(tmp_path, parameter):
    path, spec = tmp_path / "p.pb", fp.parse_type(f"{parameter} -> placement")
    for uri in fp.extend.registry().intrinsics:
        path.write_bytes(fp.serialization.to_proto(fp.ir.Intrinsic(uri, spec)).SerializeToString())
        with pytest.raises(TypeError, match=rf"p\.pb: The intrinsic {uri} cannot have the type"):
            fp.load(path)

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedplug as fp
from fedplug import ir, parse_type, serialization
from fedplug.serialization import computation_pb2 as pb
from tests.types.generators import any_types, comparable, tensor_types, tensors_of

Pair = collections.namedtuple("Pair", "b a")


def reread(message):
    return type(message).FromString(message.SerializeToString())


def copied(computation):
    return fp.Computation.from_proto(reread(computation.to_proto()))


@given(any_types)
def test_types_round_trip(spec):
    assert serialization.deserialize_type(reread(serialization.serialize_type(spec))) == spec


@given(tensor_types, st.data())
def test_literals_round_trip(spec, data):
    value = data.draw(tensors_of(spec))
    node = serialization.from_proto(reread(serialization.to_proto(ir.Literal(value, spec))))
    assert (node.type_signature, comparable(node.value)) == (spec, comparable(value))


def test_an_intrinsic_is_its_type_and_uri():
    message = serialization.to_proto(ir.Intrinsic("whatever", np.int32))
    tensor = pb.Type(tensor=pb.TensorType(dtype=pb.DT_INT32))
    assert message == pb.Computation(type=tensor, intrinsic=pb.Intrinsic(uri="whatever"))


@pytest.mark.parametrize("kind", [ir.Intrinsic, ir.Reference, ir.Data])
def test_uris_and_references_are_not_checked(kind):
    node = kind("whatever", parse_type("(int32 -> int32[1])"))
    computation = fp.Computation.from_proto(serialization.to_proto(node))
    assert computation.ir == node
    wider = parse_type("(int32 -> int32[?])")
    assert computation.with_type(wider).type_signature == wider


@pytest.mark.parametrize(
    "message",
    [
        10,
        pb.Computation(),
        pb.Computation(type=serialization.serialize_type(parse_type("( -> int32)"))),
        serialization.to_proto(ir.Literal(1)),
    ],
)
def test_what_is_no_computation(message):
    with pytest.raises(TypeError):
        fp.Computation.from_proto(message)


def test_every_kind_of_node_round_trips():
    x = ir.Reference("x", parse_type("<a=int32>"))
    call = ir.Call(ir.Lambda(None, None, ir.Selection(x, index=0)))
    payload = ir.Compiled("acme", b"\0", parse_type("( -> <>)"))
    result = ir.Struct([("p", ir.Placement(fp.SERVER)), ir.Struct([]), payload, ir.Literal(b"a\0")])
    node = ir.Lambda("x", x.type_signature, ir.Block([("x", call)], result))
    assert serialization.from_proto(reread(serialization.to_proto(node))) == node


def test_containers_and_how_one_selects_do_not_count(strategy):
    by_name = fp.federated_computation(lambda x: Pair(x.a, [x.b, ()]), Pair(int, int))
    by_index = fp.federated_computation(
        lambda x: {"b": x[1], "a": (x[0], [])}, {"b": int, "a": int}
    )
    assert copied(by_name) == by_name == by_index
    assert hash(copied(by_name)) == hash(by_index)
    assert by_name != fp.federated_computation(lambda x: Pair(x.b, [x.b, ()]), Pair(int, int))
    assert copied(by_name)(1, 2) == {"b": 2, "a": (1, ())}


def test_a_partly_named_result_is_a_tuple():
    assert copied(fp.federated_computation(lambda x: x, [("a", int), int]))(1, 2) == (1, 2)


def test_a_tensorflow_payload_round_trips():
    double = fp.tensorflow.computation(lambda x: x * 2, np.int32)
    assert copied(double) == double
    assert copied(double)(4) == 8


def test_a_thousand_computations_each_calling_the_last(strategy, tmp_path):
    chain = fp.federated_computation(lambda x: x, np.int32)
    for _ in range(1000):
        chain = fp.federated_computation(lambda x, last=chain: last(x) + 1, np.int32)
    fp.save(chain, tmp_path / "chain.pb")
    loaded = fp.load(tmp_path / "chain.pb")
    assert loaded.type_signature == chain.type_signature
    assert chain(0) == loaded(0) == 1000


def test_structs_too_deep_for_protobuf_are_refused():
    node = ir.Literal(1)
    for _ in range(60):
        node = ir.Struct([node])
    with pytest.raises(ValueError, match="nested too deeply"):
        serialization.to_proto(node)

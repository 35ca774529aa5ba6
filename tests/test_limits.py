"""Small files that ask for endless time or memory are refused, and large honest ones are not."""

import gzip
import json
import pathlib
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from fedplug.cli import main
from fedplug.serialization import computation_pb2 as pb
from fedplug.serialization import serialize_type
from fedplug_learning import checkpoints
from fedplug_learning.data.idx import read_idx
from tests.helpers import federated

INT = fp.to_type(np.int32)
X = ir.Reference("x", INT)
IDENTITY = ir.Lambda("x", INT, X)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(program):
    proto = program if isinstance(program, pb.Computation) else fp.serialization.to_proto(program)
    pathlib.Path("p.pb").write_bytes(proto.SerializeToString())
    return "p.pb"


def refuses(program, cause):
    with pytest.raises((ValueError, TypeError), match=rf"p\.pb.*{cause}"):
        fp.load(written(program))


def stacked(first, make_next, levels):
    """Returns a function in which each of many local functions is made of the one before."""
    f = ir.Reference("f", first.type_signature)
    return ir.Block([("f", first), *[("f", make_next(f))] * levels], f)


def twice(f):
    x = ir.Reference("x", f.type_signature.parameter)
    return ir.Lambda("x", x.type_signature, ir.Call(f, ir.Call(f, x)))


def test_functions_that_double_are_refused():
    wide = ir.Reference("x", [INT] * 50)
    identity = ir.Lambda("x", wide.type_signature, wide)
    refuses(stacked(identity, twice, 60), "call each other too often")
    assert fp.load(written(stacked(IDENTITY, twice, 8)))(3) == 3


def test_inlining_itself_stops(monkeypatch):
    monkeypatch.setattr("fedplug.ir.limits._ALLOWANCE", 10_000)
    with pytest.raises(ValueError, match="call each other too often"):
        fp.run_passes(stacked(IDENTITY, twice, 60), "remove-lambdas-and-blocks")


def test_functions_that_nest_through_names_are_refused():
    def handed_on(f):
        return ir.Lambda(
            "x", INT, ir.Call(ir.Data("use", fp.FunctionType(f.type_signature, INT)), f)
        )

    refuses(stacked(IDENTITY, handed_on, 200), "nested too deeply")


def test_a_doubling_struct_cannot_hide_behind_false_types():
    refuses(ir.Lambda("x", INT, ir.Block([("x", ir.Struct([X, X]))] * 60, X)), "bound to 'x'")


def test_shared_parts_are_counted_before_they_are_unfolded():
    call, pair, add = X, X, ir.Data("add", fp.FunctionType([INT, INT], INT))
    for _ in range(22):
        call, pair = ir.Call(add, ir.Struct([call, call])), ir.Struct([pair, pair])
    with pytest.raises(ValueError, match="5,000,000 nodes"):
        fp.save(fp.Computation.from_ir(ir.Lambda("x", INT, call)), "p.pb")
    with pytest.raises(ValueError, match="type is too large"):
        fp.Computation.from_ir(ir.Lambda("x", INT, pair))(1)


@pytest.mark.parametrize("part", ["type", "node"])
def test_a_message_nested_in_memory_is_refused(part):
    root = pb.Computation()
    inner = root.type if part == "type" else root
    for _ in range(1000):
        if part == "node":
            inner.type.CopyFrom(serialize_type(INT))
        inner = inner.sequence.element if part == "type" else inner.block.result
    inner.SetInParent()
    with pytest.raises(ValueError, match="nested too deeply"):
        fp.Computation.from_proto(root)


@pytest.mark.parametrize("shape", [[2**40], [2**16, 2**16], [2**62, 0], [None, 2**31], [1] * 33])
def test_a_huge_shape_is_neither_saved_nor_loaded(shape):
    spec = fp.FunctionType(None, fp.TensorType(np.float32, shape))
    refuses(pb.Computation(type=serialize_type(spec), data=pb.Data(uri="a")), "the limit is")
    with pytest.raises(ValueError, match="the limit is"):
        fp.save(fp.Computation.from_ir(ir.Data("a", spec)), "p.pb")


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "p.pb").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(ValueError, match=r"p\.pb.*2 GiB"):
        fp.load("p.pb")


@pytest.mark.parametrize("aggregate", [fp.federated_sum, fp.federated_mean, fp.federated_max])
def test_compiling_takes_no_memory_for_a_large_model(aggregate, capsys):
    path = written(federated("{float32[10000,10000]}@CLIENTS")(lambda x: aggregate(x)).ir)
    tracemalloc.start()
    try:
        assert main(["explain", path, "--num-clients", "3"]) == 0
        assert main(["opt", path, "-p", "lower-intrinsics"]) == 0
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()
    assert "full([10000, 10000], " in capsys.readouterr().out


def test_a_repeated_literal_is_one_value_however_it_was_made(strategy):
    full = np.full((70, 70), -0.0, np.float32)
    literal = ir.Literal(np.broadcast_to(full[0, 0], full.shape))
    assert literal == ir.Literal(full) != ir.Literal(-full)
    result = fp.load(written(ir.Lambda(None, None, literal)))()
    assert (result.tobytes(), result.flags.writeable) == (full.tobytes(), True)
    full[-1, -1] = 1
    assert ir.Literal(full).value.tobytes() == full.tobytes()


def test_a_result_too_large_for_json_is_refused_before_it_is_made(capsys):
    zero = ir.Intrinsic("generic_zero", fp.TensorType(np.int8, [2**30]))
    assert main(["run", written(ir.Lambda(None, None, zero))]) == 1
    assert "limit for JSON is 100,000,000" in (error := capsys.readouterr().err)
    assert "p.pb" in error


@pytest.mark.parametrize("text", ["[" * 500 + "]" * 500, "[" * 10**5, '{"shape": [0, 9999999999]}'])
def test_a_bad_argument_is_named(text, tmp_path, capsys):
    (tmp_path / "a.json").write_text(text)
    path = written(federated("int32[?,?]")(lambda x: x).ir)
    assert main(["run", path, "--arg", "a.json"]) == 1
    assert "a.json" in capsys.readouterr().err


def test_whatever_a_backend_raises_at_a_payload_is_named():
    class Confused:
        def effect(self, payload):
            raise KeyError("no such op")

    pack = fp.extend.Pack("acme", api=1, prefix="")
    pack.backend("confused", Confused)
    with fp.testing.plugins(pack):
        refuses(ir.Compiled("confused", b"", IDENTITY.type_signature), "damaged.*no such op")


def test_a_gzip_bomb_is_not_unpacked(tmp_path):
    (tmp_path / "bomb").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 2**30) + bytes(9999)))
    with pytest.raises(ValueError, match=r"bomb declares 1073741824 values.*unpack"):
        read_idx(tmp_path / "bomb")


ARRAY = {"shape": [1000], "dtype": "uint8", "array": 0}
DEEP = json.loads('{"names": [null], "elements": [' * 200 + "null" + "]}" * 200)


@pytest.mark.parametrize(
    ("state", "compression", "cause"),
    [
        (ARRAY, zipfile.ZIP_DEFLATED, "is compressed"),
        ({"names": [None] * 9, "elements": [ARRAY] * 9}, zipfile.ZIP_STORED, "more bytes"),
        ({**ARRAY, "dtype": "(9,,)f8"}, zipfile.ZIP_STORED, "names no dtype"),
        (DEEP, zipfile.ZIP_STORED, "nested deeper"),
    ],
)
def test_a_checkpoint_gives_no_more_than_it_holds(state, compression, cause):
    with zipfile.ZipFile("c.zip", "w") as file:
        manifest = {"format": "fedplug-checkpoint", "version": 1, "state": state}
        file.writestr("manifest.json", json.dumps(manifest))
        file.writestr("arrays/0", bytes(1000), compression)
    with pytest.raises(checkpoints.CheckpointError, match=rf"c\.zip.*{cause}"):
        checkpoints.load("c.zip")

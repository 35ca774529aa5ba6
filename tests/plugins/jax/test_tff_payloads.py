"""The `xla` nodes that TensorFlow Federated 0.87 saves. Its `tff.jax.computation` made the data."""

import pathlib

import pytest

import fedplug as fp
from fedplug.extend import Effect, registry
from fedplug.serialization import computation_pb2 as pb


def read(name: str) -> pb.Computation:
    return pb.Computation.FromString((pathlib.Path(__file__).parent / "data" / name).read_bytes())


def test_a_constant_runs() -> None:
    assert fp.Computation.from_proto(read("tff_ten.pb"))() == 10


def test_structs_and_an_unused_argument_run() -> None:
    # It is `(b, unused, a) -> <z=b * a, y=a + 1>`.
    scale = fp.Computation.from_proto(read("tff_scale.pb"))
    result = scale(b=[1, 2], unused=0, a=3)
    assert (result["z"].tolist(), result["y"]) == ([3, 6], 4)
    backend = registry().backends["xla"].backend
    assert (backend.unsafe_ops(scale.ir), backend.effect(scale.ir)) == ([], Effect.NONE)


def test_hlo_that_cannot_be_converted_loads_and_says_to_trace_it_again() -> None:
    proto = read("tff_ten.pb")
    proto.xla.hlo_module.value = b"not HLO"
    loaded = fp.Computation.from_proto(proto)
    assert registry().backends["xla"].backend.unsafe_ops(loaded.ir) == []
    with pytest.raises(NotImplementedError, match="trace it again"):
        loaded()

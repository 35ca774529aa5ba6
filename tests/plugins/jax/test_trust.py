"""Modules that hide a way out of XLA from `load`. None of them is run."""

import jax
import numpy as np
import pytest

import fedplug as fp
from fedplug.serialization import computation_pb2 as pb

SCALAR = jax.ShapeDtypeStruct((), np.float32)
SPEC = fp.FunctionType(np.float32, np.float32)
TARGET = "xla_ffi_python_cpu_callback"


def call_out(x):
    return jax.ffi.ffi_call(TARGET, SCALAR)(x)


@jax.custom_vjp
def in_a_derivative(x):
    return x


in_a_derivative.defvjp(lambda x: (x, None), lambda _, upstream: (call_out(upstream),))

HIDING = {
    "loop": lambda x: jax.lax.while_loop(lambda y: call_out(y) < 0, abs, x),
    "branch": lambda x: jax.lax.cond(x > 0, abs, jax.jit(call_out), x),
    "composite": jax.lax.composite(call_out, "stablehlo.abs"),
    "derivative": in_a_derivative,
}


def refused(payload, folder):
    fp.save(fp.Computation.from_ir(payload), folder / "program.pb")
    with pytest.raises(PermissionError, match=f"{TARGET}|derivative,"):
        fp.load(folder / "program.pb")


@pytest.mark.parametrize("place", HIDING)
def test_a_custom_call_is_seen_in_an_export(tmp_path, place):
    unchecked = [jax.export.DisabledSafetyCheck.custom_call(TARGET)]
    exported = jax.export.export(jax.jit(HIDING[place]), disabled_checks=unchecked)(SCALAR)
    content = exported.serialize(vjp_order=int(place == "derivative"))
    refused(fp.ir.Compiled("jax", bytes(content), SPEC), tmp_path)


@pytest.mark.parametrize("place", ["loop", "branch"])
def test_a_custom_call_is_seen_in_hlo(tmp_path, place):
    module = jax.jit(HIDING[place]).lower(SCALAR).compiler_ir("hlo")
    message = pb.Xla(parameter={"tensor": {"index": 0}}, result={"tensor": {"index": 0}})
    message.hlo_module.value = module.as_serialized_hlo_module_proto()
    refused(fp.ir.Compiled("xla", message.SerializeToString(), SPEC), tmp_path)


def test_linear_algebra_needs_no_trust(tmp_path):
    solve = fp.jax.computation(jax.numpy.linalg.inv, fp.TensorType(np.float32, [1, 1]))
    fp.save(solve, tmp_path / "program.pb")
    assert fp.load(tmp_path / "program.pb")([[4.0]]) == 0.25

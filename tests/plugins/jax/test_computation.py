"""`fedplug.jax.computation`, for known sizes."""

import collections
import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fedplug as fp
from fedplug.extend import Effect, registry

VECTOR = fp.TensorType(np.float32, [3])


class Point(NamedTuple):
    x: Any
    y: Any


@dataclasses.dataclass
class Box:
    low: Any
    high: Any


def reloaded(computation: fp.Computation) -> fp.Computation:
    return fp.Computation.from_proto(computation.to_proto())


def test_a_constant() -> None:
    ten = fp.jax.computation(lambda: np.int32(10))
    assert str(ten.type_signature) == "( -> int32)"
    assert ten() == reloaded(ten)() == 10
    assert type(ten()) is np.int32


def test_the_payload_is_an_export_for_cpu_and_gpu() -> None:
    double = fp.jax.computation(lambda x: 2 * x, VECTOR)
    exported = jax.export.deserialize(bytearray(double.ir.content))
    assert {"cpu", "cuda"} <= set(exported.platforms)
    assert exported.call(np.ones(3, np.float32))[0].tolist() == [2, 2, 2]
    assert "test_computation" not in exported.mlir_module()


def test_equal_code_gives_equal_computations() -> None:
    first = fp.jax.computation(lambda x: jnp.sin(x), VECTOR)
    second = fp.jax.computation(lambda x: jnp.sin(x), VECTOR)
    assert first == second == reloaded(first)


def test_unused_arguments_and_small_structs_survive() -> None:
    pick = fp.jax.computation(lambda a, b, c: ([b[0]], ()), np.int32, (np.float32,), ())
    assert str(pick.type_signature) == "(<a=int32,b=<float32>,c=<>> -> <<float32>,<>>)"
    assert pick(1, (2.0,), ()) == ([2.0], ())
    assert reloaded(pick)(1, (2.0,), ()) == ((2.0,), ())


def test_containers_arrive_and_leave_in_their_own_order() -> None:
    @fp.jax.computation(Point(np.int32, np.int32), {"z": np.int32, "a": Box(np.int32, np.int32)})
    def mix(point: Point, fields: dict[str, Any]) -> Any:
        box = Box(fields["a"].high, fields["a"].low)
        return collections.OrderedDict(z=point.x - point.y, b=box, a=fields["z"])

    result = mix(Point(5, 3), {"a": Box(1, 9), "z": 7})
    assert result == collections.OrderedDict(z=2, b=Box(9, 1), a=7)


def test_a_struct_with_no_container_is_a_pytree() -> None:
    spec = fp.parse_type("<w=float32,b=float32>")
    gradient = fp.jax.computation(lambda model: jax.grad(lambda m: m.w * m["b"])(model), spec)
    assert gradient({"w": 2.0, "b": 3.0}) == {"w": 3.0, "b": 2.0}


def test_it_is_traced_once_for_each_type() -> None:
    traced = []

    @fp.jax.computation
    def double(x: Any) -> Any:
        traced.append(x.dtype)
        return x * 2

    assert [double(1), double(2), double(1.5)] == [2, 4, 3.0]
    assert traced == [np.int32, np.float32]


def test_64_bit_parameters_keep_every_bit() -> None:
    step = fp.jax.computation(lambda n, x: (n + 1, x + 2**-40), np.int64, np.float64)
    assert step(2**60, 1.0) == reloaded(step)(2**60, 1.0) == (2**60 + 1, 1 + 2**-40)
    assert not jax.config.jax_enable_x64


def test_64_bit_results_of_32_bit_parameters() -> None:
    widen = fp.jax.computation(lambda n: n.astype(jnp.int64) << 40, np.int32)
    assert widen(3) == reloaded(widen)(3) == 3 << 40
    constants = fp.jax.computation(lambda: (np.int64(2**40), 2**41, np.float64(0.1), jnp.zeros(())))
    assert str(constants.type_signature) == "( -> <int64,int64,float64,float32>)"
    assert constants() == reloaded(constants)() == (2**40, 2**41, 0.1, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_python_numbers_are_32_bit(dtype: type) -> None:
    numbers = fp.jax.computation(lambda x: (0, 0.0, True, jnp.where(x > 0, 1.0, 2.0), x + 1), dtype)
    assert str(numbers.type_signature.result) == f"<int32,float32,bool,float32,{dtype.__name__}>"
    assert numbers(-4.0) == (0, 0.0, True, 2.0, -3.0)


def test_defaults_are_32_bit_where_nothing_is_wider() -> None:
    defaults = fp.jax.computation(lambda x: (x.argmax(), (x > 0).sum(), x * np.ones(3)), VECTOR)
    assert str(defaults.type_signature.result) == "<int32,int32,float32[3]>"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "uint8", "uint64", "complex64", "bool"])
def test_other_dtypes(dtype: str) -> None:
    spec = fp.TensorType(dtype, [2])
    result = reloaded(fp.jax.computation(lambda x: x[::-1], spec))(np.array([1, 0], spec.dtype))
    assert (result.dtype, result.tolist()) == (spec.dtype, [0, 1])


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        (fp.TensorType(str), "no strings"),
        (fp.SequenceType(np.int32), "sequence_reduce"),
        (fp.FederatedType(np.int32, fp.CLIENTS), "federated_map"),
        (fp.TensorType(np.int32, None), "rank"),
    ],
)
def test_parameters_that_jax_cannot_take(spec: fp.Type, advice: str) -> None:
    with pytest.raises(TypeError, match=advice) as caught:
        fp.jax.computation(lambda x: 0, spec)
    assert str(spec) in str(caught.value)


def test_results_that_jax_cannot_give() -> None:
    for result in (None, "text", np.array(["text"])):
        with pytest.raises(
            TypeError, match=r"the result of <lambda>.* to be made of numeric arrays"
        ):
            fp.jax.computation(lambda _, result=result: result, np.int32)
    with pytest.raises(TypeError, match="key_data"):
        fp.jax.computation(lambda: jax.random.key(0))


@pytest.mark.parametrize("shape", [[2], [None]])
def test_an_exception_reaches_the_caller_as_itself(shape: list[int | None]) -> None:
    def broken(x: Any) -> Any:
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        fp.jax.computation(broken, fp.TensorType(np.int32, shape))
    assert fp.jax.computation(lambda: 1)() == 1


def test_jax_inside_jax_can_be_transformed() -> None:
    square = fp.jax.computation(lambda x: x * x, np.float32)
    add = fp.jax.computation(lambda a, b: a + b)
    loaded = reloaded(square)

    @fp.jax.computation(VECTOR)
    def outer(x: Any) -> Any:
        return add(jax.vmap(jax.grad(square))(x), b=square(2)), loaded(x[2])

    slopes, last = reloaded(outer)([1, 2, 3])
    assert (slopes.tolist(), last) == ([6, 8, 10], 9)


def test_32_and_64_bit_computations_nest_both_ways() -> None:
    def draw(x: Any) -> Any:
        return jax.random.normal(jax.random.key(0), [3]) * jnp.argmax(x) + jnp.sort(x)

    narrow = fp.jax.computation(draw, VECTOR)
    wide = fp.jax.computation(lambda n, x: (n + 1, narrow(x)), np.int64, VECTOR)
    count, drawn = fp.jax.computation(lambda x: wide(2**40, x), VECTOR)([1, 3, 2])
    assert count == 2**40 + 1
    np.testing.assert_allclose(drawn, draw(jnp.array([1.0, 3, 2])), rtol=1e-6)


def test_an_inner_call_checks_its_argument() -> None:
    inner = fp.jax.computation(lambda a, b: a, np.int32, np.int32)
    with pytest.raises(TypeError, match=r"argument\.b.*int32.*float32"):
        fp.jax.computation(lambda x: inner(1, x), np.float32)


def test_an_inner_computation_cannot_capture_a_traced_value() -> None:
    with pytest.raises(TypeError, match="Pass it as an argument"):
        fp.jax.computation(lambda x: fp.jax.computation(lambda y: x + y)(x), np.int32)


def test_another_kind_of_computation_inside_is_refused() -> None:
    other = fp.federated_computation(lambda x: x, np.int32)
    with pytest.raises(ValueError, match="Can only invoke JAX in the body of a JAX computation"):
        fp.jax.computation(lambda x: other(x), np.int32)


def test_ordinary_maths_is_pure_and_safe() -> None:
    @fp.jax.computation(fp.TensorType(np.float32, [None, 3]))
    def maths(x: Any) -> Any:
        noise = jax.random.normal(jax.random.key(0), x.shape)
        special = jax.scipy.special.erf(x) + jnp.tan(x) + jnp.sinh(x) + jnp.arccos(x)
        return jnp.linalg.svd(x.T @ x).S, jax.lax.top_k(x, 2)[0], special + noise

    backend, loaded = registry().backends["jax"].backend, reloaded(maths)
    assert backend.unsafe_ops(loaded.ir) == []
    assert backend.effect(loaded.ir) is Effect.NONE


def test_callbacks_run_in_client_order_but_cannot_be_saved() -> None:
    seen = []

    @fp.jax.computation(np.int32)
    def log(x: Any) -> Any:
        jax.debug.callback(lambda value: seen.append(int(value)), x)
        return x

    @fp.federated_computation(fp.FederatedType(np.int32, fp.CLIENTS))
    def unused(values: Any) -> Any:
        fp.federated_map(log, values)
        return ()

    unused([3, 1, 2])
    assert seen == [3, 1, 2]
    assert registry().backends["jax"].backend.effect(log.ir) is Effect.UNKNOWN
    with pytest.raises(TypeError, match=r"`log` .* cannot be saved"):
        log.to_proto()


def test_an_unlisted_custom_call_is_named() -> None:
    scalar = jax.ShapeDtypeStruct((), np.float32)
    call = jax.ffi.ffi_call("write_file", scalar)
    hidden = jax.jit(lambda x: [jax.lax.cond(x > 0, call, lambda y: y, x)])
    allowed = [jax.export.DisabledSafetyCheck.custom_call("write_file")]
    content = bytes(jax.export.export(hidden, disabled_checks=allowed)(scalar).serialize())
    payload = fp.ir.Compiled("jax", content, fp.FunctionType(np.float32, np.float32))
    backend = registry().backends["jax"].backend
    assert backend.unsafe_ops(payload) == ["write_file"]
    assert backend.effect(payload) is Effect.UNKNOWN


def test_a_damaged_or_mistyped_payload_is_refused() -> None:
    backend, good = registry().backends["jax"].backend, fp.jax.computation(lambda: 1).ir
    with pytest.raises(ValueError, match="cannot read the payload"):
        backend.unsafe_ops(fp.ir.Compiled("jax", good.content[:40], good.type_signature))
    with pytest.raises(ValueError, match=r"has the type \( -> float32\), but"):
        backend.unsafe_ops(fp.ir.Compiled("jax", bytes(good.content), fp.FunctionType(None, float)))

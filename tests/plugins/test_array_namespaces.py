"""A kernel gives the same result on NumPy as when it is fused on any backend."""

import numpy as np
import pytest

import fedplug as fp
from fedplug.extend import Pack
from tests.helpers import federated, stage_modes

FLOATS = np.float32([[0.5, -1.5, 2.5], [-0.0, 3.0, 0.25]])
SPECIAL = np.float32([[np.nan, -np.inf, 1], [np.inf, np.nan, -2]])
INTEGERS = np.int32([[7, -3, 2], [0, 5, -8]])

UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh exp expm1 floor isfinite isinf isnan
    log log10 log1p log2 negative positive reciprocal round sign signbit sin sinh sqrt square tan
    tanh trunc matrix_transpose flip real imag conj""".split()
BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal
    logaddexp maximum minimum multiply not_equal pow remainder subtract""".split()
REDUCTIONS = "max mean min prod std sum var argmax argmin".split()
BITWISE = "and or xor left_shift right_shift".split()


def of_floats(xp, x):
    y = x[::-1] + 0.125
    return [
        *(getattr(xp, name)(x) for name in UNARY),
        *(getattr(xp, name)(x, y) for name in BINARY),
        *(getattr(xp, name)(x, axis=axis) for name in REDUCTIONS for axis in (None, 1)),
        xp.var(x, axis=1, correction=1, keepdims=True),
        xp.cumulative_sum(x, axis=1, include_initial=True),
        xp.cumulative_prod(x, axis=0),
        xp.clip(x, min=0.0),
        xp.clip(x, -1.0, 1.0),
        xp.where(xp.logical_and(x > 0, xp.logical_not(y > 1)), x, 0.0),
        xp.logical_xor(xp.any(x > 2, axis=1), xp.logical_or(xp.all(x > -1, axis=1), False)),
        xp.matmul(x, xp.permute_dims(y, (1, 0))),
        xp.concat([x, y], axis=1),
        xp.stack([x, y], axis=1),
        xp.unstack(x, axis=1)[2],
        xp.squeeze(xp.expand_dims(x, axis=0), axis=0),
        xp.broadcast_to(x[0], (2, 3)),
        xp.broadcast_arrays(x[0], y)[0],
        xp.moveaxis(x, 0, 1),
        xp.reshape(x, (3, -1)),
        xp.roll(x, 1, axis=1),
        xp.repeat(x, 2, axis=0),
        xp.tile(x, (1, 2)),
        xp.take(x, xp.asarray([2, 0]), axis=1),
        xp.full_like(x, xp.finfo(x.dtype).eps) + xp.zeros_like(x) * xp.ones_like(x),
        x * (x > 0),
        (x > 0) * 2 - (x > 0) * y + (1 - x) / 2**x,
        ((x > 0) & ~(y > 1)) | (x == y),
        xp.take(x, xp.asarray([-1]), axis=1),
        xp.sort(x, descending=True),
        xp.argsort(xp.floor(x / 2), descending=True),
        xp.mean(xp.astype(x * 0 + 60000, xp.float16)),
        x[1:, None, ::2] @ y[:, :2],
    ]


def of_special(xp, x):
    return [
        *(getattr(xp, name)(x) for name in "isnan isinf isfinite sort argsort".split()),
        xp.sort(x, axis=0),
        xp.max(x, axis=0),
        xp.min(x),
        xp.argmax(x, axis=1),
        xp.minimum(x, 0.0),
    ]


def of_integers(xp, x):
    return [
        *(getattr(xp, f"bitwise_{name}")(x, 2) for name in BITWISE),
        *(getattr(xp, name)(x) for name in "abs bitwise_invert ceil floor isnan sign sort".split()),
        xp.floor_divide(x, 2),
        x / 2 + x * 0.5 - x % 3 + (x << 1),
        xp.remainder(x, 3),
        xp.sum(x, axis=0),
        xp.mean(xp.astype(x, xp.float32)),
    ]


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
@pytest.mark.parametrize(
    ("maths", "value"), [(of_floats, FLOATS), (of_special, SPECIAL), (of_integers, INTEGERS)]
)
def test_fused_kernels_agree_with_numpy(backend, maths, value):
    pack, spec = Pack("test", api=1), fp.TensorType(value.dtype, value.shape)
    with np.errstate(all="ignore"):
        expected = [
            np.asarray(result, np.float64) for result in maths(fp.extend.EagerEngine.xp, value)
        ]

    @pack.kernel(lambda _: [fp.TensorType(np.float64, result.shape) for result in expected])
    def everything(xp, x):
        return tuple(xp.astype(result, xp.float64) for result in maths(xp, x))

    same = getattr(fp, backend).computation(lambda x: x, spec)
    with fp.testing.plugins(pack), fp.deployment(jit=backend == "jax"), stage_modes() as modes:
        program = federated(f"{{{spec}}}@CLIENTS")(
            lambda x: fp.federated_map(everything, fp.federated_map(same, x))
        )
        [actual] = program([value])
    assert modes in (["graph"], ["jit"])
    for position, pair in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-6, err_msg=f"result {position}")

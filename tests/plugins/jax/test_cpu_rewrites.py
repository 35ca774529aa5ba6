"""Convolutions and pools are rewritten on the CPU, and must give what plain JAX does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import fedplug as fp

IMAGES = fp.TensorType(np.float32, [None, 5, 7, 2])


@pytest.mark.parametrize(
    ("reducer", "window", "strides", "padding"),
    [
        (lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
        (lax.min, (1, 1, 3, 2), (1, 1, 3, 2), "VALID"),
        (lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME"),
        (lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "VALID"),
    ],
)
def test_a_pool_gives_its_gradient_to_the_same_input(reducer, window, strides, padding):
    def loss(x):
        start = -jnp.inf if reducer is lax.max else jnp.inf
        pooled = lax.reduce_window(x, start, reducer, window, strides, padding)
        return (pooled * (1 + jnp.arange(pooled.size).reshape(pooled.shape))).sum()

    x = np.random.default_rng(0).choice(np.float32([0, 1, 1, -np.inf, np.nan]), (3, 5, 7, 2))
    gradient = fp.jax.computation(lambda x: jax.grad(loss)(x), IMAGES)
    np.testing.assert_array_equal(gradient(x), jax.jit(jax.grad(loss))(x))


@pytest.mark.parametrize(
    ("layout", "shape", "options"),
    [
        (("NCHW", "OIHW", "NCHW"), (10, 1, 3, 2), {"feature_group_count": 5}),
        (("NHWC", "WIHO", "WNCH"), (2, 2, 3, 4), {"rhs_dilation": (2, 1)}),
    ],
)
def test_a_convolution_and_its_gradients_are_the_same_in_any_layout(layout, shape, options):
    def gradients(x):
        def loss(x, kernel):
            y = lax.conv_general_dilated(
                x, kernel, (2, 1), "SAME", dimension_numbers=layout, precision="highest", **options
            )
            return jnp.sin(y + jnp.arange(y.shape[-1])).sum()

        return jax.grad(loss, (0, 1))(x, kernel)

    rng = np.random.default_rng(0)
    x, kernel = rng.random((3, 5, 7, 2), np.float32), rng.random(shape, np.float32)
    pairs = zip(fp.jax.computation(gradients, IMAGES)(x), jax.jit(gradients)(x), strict=True)
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_unknown_sizes_are_filled_in_within_a_solver():
    def solved(x):
        y = lax.conv(x, np.ones((5, 5, 1, 1), np.float32), (1, 1), "VALID")[:, 0, :2]
        return lax.custom_linear_solve(lambda v: 2 * v, y, lambda _, b: b / 2)

    x = np.random.default_rng(0).random((3, 5, 7, 2), np.float32)
    np.testing.assert_allclose(fp.jax.computation(solved, IMAGES)(x), solved(x), rtol=1e-5)

"""Equal forms of the operations that XLA runs as plain nested loops on the CPU."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

# A pool's gradient is written out for each place in its window.
_LARGEST_WINDOW = 16


def for_cpu(equation: Any) -> Callable[..., Any] | None:
    """Returns a faster function of the equation's operands, if there is one."""
    if equation.primitive is lax.conv_general_dilated_p:
        return _channels_last(equation.params)
    if equation.primitive is lax.select_and_scatter_add_p:
        return _pool_gradient(**equation.params)
    return None


def _channels_last(params: dict[str, Any]) -> Callable[..., Any]:
    """The fast kernels need NHWC and HWIO. XLA sees to that only outside loops and branches."""
    image, kernel, result = params["dimension_numbers"]
    rank = len(image)
    images = (0, rank - 1, *range(1, rank - 1))
    layout = lax.ConvDimensionNumbers(images, (rank - 1, rank - 2, *range(rank - 2)), images)

    def convolve(x: Any, weights: Any) -> Any:
        y = lax.conv_general_dilated_p.bind(
            x.transpose(image[0], *image[2:], image[1]),
            weights.transpose(*kernel[2:], kernel[1], kernel[0]),
            **{**params, "dimension_numbers": layout},
        )
        return y.transpose(np.argsort([result[0], *result[2:], result[1]]).tolist())

    return convolve


def _pool_gradient(
    select_prim: Any, window_dimensions: tuple[int, ...], window_strides: Any, padding: Any
) -> Callable[..., Any] | None:
    """Where windows lie side by side, each input gets its window's gradient or nothing."""
    window = window_dimensions
    if tuple(window_strides) != window or np.any(padding) or math.prod(window) > _LARGEST_WINDOW:
        return None

    def spread(gradient: Any, x: Any) -> Any:
        covered = [count * size for count, size in zip(gradient.shape, window, strict=True)]
        # Each axis splits in two: which window, and where in it.
        split = [n for pair in zip(gradient.shape, window, strict=True) for n in pair]
        tiles = x[tuple(map(slice, covered))].reshape(split)
        best, *others = (
            tiles[tuple(part for n in place for part in (slice(None), n))]
            for place in np.ndindex(window)
        )
        # In XLA's order, so that ties and NaNs choose the same place.
        chosen = jnp.zeros(gradient.shape, np.int32)
        for place, candidate in enumerate(others, 1):
            stays = select_prim.bind(best, candidate)
            best, chosen = jnp.where(stays, best, candidate), jnp.where(stays, chosen, place)
        inner, outer = range(1, len(split), 2), range(0, len(split), 2)
        places = np.arange(math.prod(window), dtype=np.int32).reshape(window)
        hit = jnp.expand_dims(chosen, inner) == jnp.expand_dims(places, outer)
        result = jnp.where(hit, jnp.expand_dims(gradient, inner), 0).reshape(covered)
        return jnp.pad(result, [(0, a - b) for a, b in zip(x.shape, covered, strict=True)])

    return spread

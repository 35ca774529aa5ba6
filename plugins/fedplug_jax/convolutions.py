"""Lays convolutions out as XLA's fast CPU kernels need them.

XLA does that itself only outside loops and branches. Inside, it runs any other layout, which every
gradient has, as plain nested loops.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax


def channels_last(equation: Any) -> Callable[..., Any] | None:
    """Returns a convolution's equal on NHWC images and HWIO kernels, or None for any other op."""
    if equation.primitive is not lax.conv_general_dilated_p:
        return None
    image, kernel, result = equation.params["dimension_numbers"]
    rank = len(image)
    images = (0, rank - 1, *range(1, rank - 1))
    layout = lax.ConvDimensionNumbers(images, (rank - 1, rank - 2, *range(rank - 2)), images)

    def convolve(x: Any, weights: Any) -> Any:
        y = equation.primitive.bind(
            x.transpose(image[0], *image[2:], image[1]),
            weights.transpose(*kernel[2:], kernel[1], kernel[0]),
            **{**equation.params, "dimension_numbers": layout},
        )
        return y.transpose(np.argsort([result[0], *result[2:], result[1]]).tolist())

    return convolve

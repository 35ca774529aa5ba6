"""The shapes of tensors. None stands for an unknown size or, as the shape, an unknown rank."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int | None, ...] | None

MOST_ELEMENTS = 2**30
MOST_RANK = 32


def is_shape(spec: object) -> bool:
    """Tells whether `spec` is written as a shape is."""
    if isinstance(spec, tuple | list):
        return all(dim is None or isinstance(dim, int | np.integer) for dim in spec)
    return spec is None or type(spec).__name__ == "TensorShape"


def to_shape(shape: Any) -> Shape:
    """Returns a list of sizes, or a TensorFlow shape, as a shape."""
    # A TensorFlow shape has a rank of None when it is unknown.
    if shape is None or getattr(shape, "rank", 0) is None:
        return None
    try:
        dims = tuple(None if dim is None else operator.index(dim) for dim in shape)
    except TypeError:
        raise TypeError(f"A shape is a list of integers and Nones, not {shape!r}.") from None
    if any(dim is not None and dim < 0 for dim in dims):
        raise ValueError(f"The shape {dims} has a negative size. Use None for an unknown one.")
    return dims


def check_declared_shape(shape: Shape) -> None:
    """Raises ValueError if a shape from a file is past the limits. Sizes of 0 count as 1."""
    if len(shape or ()) > MOST_RANK:
        raise ValueError(f"A tensor has rank {len(shape or ()):,}, and the limit is {MOST_RANK}.")
    if math.prod(size or 1 for size in shape or ()) > MOST_ELEMENTS:
        raise ValueError(
            f"A tensor of shape {list(shape or ())} is too large: "
            f"the limit is {MOST_ELEMENTS:,} elements."
        )


def shape_fits(shape: Shape, target: Shape) -> bool:
    """Tells whether every tensor of `shape` also has the shape `target`."""
    if target is None or shape == target:
        return True
    if shape is None or len(shape) != len(target):
        return False
    return all(want in (None, have) for have, want in zip(shape, target, strict=True))


def is_shape_fully_defined(shape: Shape) -> bool:
    """Tells whether the rank and every size are known."""
    return shape is not None and None not in shape


def num_elements_in_shape(shape: Shape) -> int | None:
    """Returns how many elements a tensor of this shape has, or None if that is not known."""
    if not is_shape_fully_defined(shape):
        return None
    return math.prod(size or 0 for size in shape or ())

"""Chooses between JAX's 32-bit and 64-bit modes, for one thread and one trace at a time.

64-bit mode also makes `jnp.zeros` and `jnp.argmax` 64-bit, so only code that needs it gets it.
JAX's setting that allows explicit 64-bit dtypes alone is no use: it truncates in silence.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax._src import config  # JAX has no public way to scope `jax_explicit_x64_dtypes`.

from fedplug import Type
from fedplug.types import tensor_leaves

_WIDE = frozenset(map(np.dtype, ["int64", "uint64", "float64", "complex128"]))
_NARROWED = {
    np.dtype("float64"): np.dtype("float32"),
    np.dtype("complex128"): np.dtype("complex64"),
}


class TooNarrowError(Exception):
    """Code that is being traced in 32-bit mode turns out to need 64 bits."""


def is_wide(spec: Type | None) -> bool:
    """Tells whether a type has a dtype that exists only in 64-bit mode."""
    return spec is not None and any(leaf.dtype in _WIDE for leaf in tensor_leaves(spec))


def in_wide_mode() -> bool:
    """Tells whether this thread is in 64-bit mode."""
    return bool(jax.enable_x64.value)


@contextlib.contextmanager
def mode(wide: bool) -> Iterator[None]:
    """Sets the mode in a block. Asking for 64 bits without it is a `TooNarrowError`."""
    with jax.enable_x64(wide), config.explicit_x64_dtypes(config.ExplicitX64Mode.ERROR):
        try:
            yield
        except ValueError as error:
            if not wide and "jax_enable_x64" in str(error):
                raise TooNarrowError from error
            raise


def settled_dtype(array: jax.Array) -> Any:
    """Returns an array's dtype, taking a float that came from a Python number as 32-bit.

    Such an integer keeps its width, as narrowing it could wrap.
    """
    return _NARROWED.get(array.dtype, array.dtype) if array.weak_type else array.dtype

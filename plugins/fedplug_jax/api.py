"""`fedplug.jax`: computations written in JAX."""

from typing import Any

from fedplug.extend import decorate
from fedplug_jax.optional import load

__all__ = ["computation"]


def computation(*args: Any) -> Any:
    """Turns a JAX function of numeric tensors and structs into a `Computation`.

    Use it as `@computation(*types)` or `computation(function, *types)`. With no types, the
    function is traced for each type of argument. One that has unknown sizes, or asks for a 64-bit
    dtype, is traced a few times over.
    """
    return decorate(load("fedplug_jax.tracing:trace"), *args)

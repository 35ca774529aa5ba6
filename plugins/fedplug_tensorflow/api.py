"""`fedplug.tensorflow`: computations written in TensorFlow."""

from typing import Any

from fedplug.extend import decorate
from fedplug_tensorflow.tracing import trace

__all__ = ["computation"]


def computation(*args: Any) -> Any:
    """Turns a TensorFlow function of tensors, structs and datasets into a `Computation`.

    Use it as `@computation(*types)` or `computation(function, *types)`. With no types, the
    function is traced once for each type of argument. Variables and tables that it makes are new
    at every call.
    """
    return decorate(trace, *args)

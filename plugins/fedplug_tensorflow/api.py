"""`fedplug.tensorflow`: computations written in TensorFlow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fedplug import Computation, StructType, to_type, values
from fedplug.extend import Body, decorate
from fedplug.types import containers, tensor_leaves
from fedplug_tensorflow.data.datasets import in_containers, leaves_of
from fedplug_tensorflow.tracing import trace

__all__ = ["binary_operator", "computation", "constant", "identity"]


def computation(*args: Any) -> Any:
    """Turns a TensorFlow function of tensors, structs and datasets into a `Computation`.

    Use it as `@computation(*types)` or `computation(function, *types)`. With no types, the
    function is traced once for each type of argument. Variables and tables that it makes are new
    at every call.
    """
    return decorate(trace, *args)


def constant(value: Any, type_spec: Any = None) -> Computation:
    """Returns the computation of no parameter that gives `value`. A scalar fills every tensor."""
    spec = values.infer_type(value) if type_spec is None else to_type(type_spec)
    if containers.take_apart(value) is None and np.ndim(value) == 0:
        scalar = np.array(value, object)
        filled = [np.broadcast_to(scalar, leaf.shape).tolist() for leaf in tensor_leaves(spec)]  # type: ignore[arg-type]
        value = values.unflatten(filled, spec)
    checked = values.to_python(values.from_python(value, spec, "the constant"), spec)
    return trace(Body(lambda: checked, None))


def identity(type_spec: Any) -> Computation:
    """Returns the computation that gives back its argument."""
    return trace(Body(lambda value: value, to_type(type_spec)))


def binary_operator(operator: Callable[[Any, Any], Any], operand_type: Any) -> Computation:
    """Returns the computation of `<T,T>` that applies `operator` to each pair of tensors."""
    spec = to_type(operand_type)

    def apply(operands: Any) -> Any:
        results = map(operator, *(leaves_of(operand, spec) for operand in operands))
        return in_containers(results, spec)

    return trace(Body(apply, StructType([spec, spec])))

"""`fedplug.python`: computations that are ordinary Python, and are never traced."""

import inspect
from typing import Any

from fedplug import Computation, FunctionType, SequenceType, TensorType, Type, ir, to_type
from fedplug.extend import Body, decorate
from fedplug.types import leaves
from fedplug_python.backend import LiveFunction

__all__ = ["computation"]


def computation(*args: Any, result_type: Any) -> Any:
    """Turns any callable into a `Computation` that runs it afresh at every call and client.

    Use it as `@computation(*types, result_type=...)` or `computation(function, *types,
    result_type=...)`. The callable gets its own copy of each argument, as NumPy values in their
    containers, with sequences as lists. It cannot be saved.
    """
    result = to_type(result_type)

    def wrap(body: Body) -> Computation:
        for spec in (body.parameter, result):
            if spec is not None and not _is_local_data(spec):
                raise TypeError(
                    f"A Python computation takes and gives tensors, structs and sequences, not "
                    f"{spec}. Use `federated_map` to call it on a placed value."
                )
        signature = FunctionType(body.parameter, result)
        return Computation(ir.Compiled("python", LiveFunction(body), signature, body.description))

    if args and callable(args[0]) and not isinstance(args[0], type):
        return decorate(wrap, _with_signature(args[0]), *args[1:])
    return lambda function: decorate(wrap, *args)(_with_signature(function))


def _with_signature(function: Any) -> Any:
    """Gives a function written in C, which may not say what it takes, positional parameters."""
    try:
        inspect.signature(function)
    except ValueError:

        def positional(*args: Any) -> Any:
            return function(*args)

        positional.__name__ = getattr(function, "__name__", type(function).__name__)
        return positional
    return function


def _is_local_data(spec: Type) -> bool:
    return all(
        _is_local_data(leaf.element)
        if isinstance(leaf, SequenceType)
        else isinstance(leaf, TensorType)
        for leaf in leaves(spec)
    )

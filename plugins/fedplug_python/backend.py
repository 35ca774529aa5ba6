"""Runs Python payloads."""

from typing import Any

import attrs
import numpy as np

from fedplug import SequenceType, StructType, Type, ir, values
from fedplug.extend import Body, Effect


@attrs.frozen(eq=False)
class LiveFunction:
    """A payload's content. It is compared by identity, since a callable need not be hashable."""

    body: Body


class PythonBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        if not isinstance(payload.content, LiveFunction):
            raise TypeError("A Python payload holds a live function, so it cannot be loaded.")
        body, spec = payload.content.body, payload.type_signature.result
        result = body(body.parameter and values.to_python(argument, body.parameter))
        if result is None and isinstance(spec, StructType) and not len(spec):
            return ()
        return _copy(values.from_python(result, spec, "the result"), spec)

    def effect(self, payload: ir.Compiled) -> Effect:
        return Effect.UNKNOWN

    def unsafe_ops(self, payload: ir.Compiled) -> list[str]:
        return ["a Python function"]


def _copy(value: Any, spec: Type) -> Any:
    """Returns a value that is safe from the function, which may reuse a buffer at its next call."""
    if isinstance(spec, StructType):
        return tuple(map(_copy, value, spec))
    if isinstance(spec, SequenceType):
        return [_copy(element, spec.element) for element in value]
    return np.array(value, object) if isinstance(value, bytes) else np.array(value)

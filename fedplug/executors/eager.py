"""The engine that computes at once, on NumPy arrays."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fedplug import ir, values
from fedplug.registry import Registry
from fedplug.types import TensorType, Type


class PayloadError(RuntimeError):
    """A backend failed to run a payload. The backend's own error is the cause."""

    def __init__(self, name: str, detail: str, client: int | None = None) -> None:
        super().__init__(name, detail, client)

    def __str__(self) -> str:
        name, detail, client = self.args
        place = "" if client is None else f" at client {client}"
        return f"The computation {name} failed{place}: {detail}"


class EagerEngine:
    """Runs kernels on NumPy, and each payload on its own backend."""

    xp = np

    def __init__(self, plugins: Registry) -> None:
        self._plugins = plugins

    def constant(self, value: values.Array) -> Any:
        return value

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        return values.to_array(tensor, spec)

    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        backend = self._plugins.backends[payload.backend].backend
        try:
            return backend.call(payload, argument)
        except (NotImplementedError, PayloadError):
            raise
        except Exception as error:
            name = f"`{payload.name}`" if payload.name else f"{payload} {payload.type_signature}"
            # Indented lines are a backend's own stack trace, which the cause still has.
            lines = [line for line in str(error).splitlines() if line[:1].strip()]
            raise PayloadError(name, f"{type(error).__name__}: {' '.join(lines)}") from error

    def stack(self, sequence: Any, element_type: Type) -> Any:
        return values.stack(sequence, element_type)

    def reduce(self, sequence: Any, zero: Any, op: Callable[[Any, Any], Any], spec: Type) -> Any:
        return functools.reduce(op, sequence, zero)

"""The engine that computes at once, on NumPy arrays."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from fedplug import ir, values
from fedplug.executors.closures import Closure
from fedplug.executors.draws import current_draws
from fedplug.executors.errors import PayloadError
from fedplug.executors.namespace import NUMPY
from fedplug.registry import Registry
from fedplug.registry.protocols import Effect
from fedplug.types import StructType, TensorType, Type


class EagerEngine:
    """Runs kernels on NumPy, and each payload on its own backend."""

    xp = NUMPY

    def __init__(self, plugins: Registry) -> None:
        self._plugins = plugins

    def constant(self, value: values.Array) -> Any:
        return value

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        # A scalar stays one, since NumPy's arithmetic on it is ten times as quick as on an array.
        if type(tensor) is spec.dtype.type is not np.str_ and spec.shape == ():
            return tensor
        return values.to_array(tensor, spec)

    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        backend = self._plugins.backends[payload.backend].backend
        try:
            return backend.call(payload, argument)
        except (NotImplementedError, PayloadError, values.StreamError):
            raise
        except Exception as error:
            raise PayloadError.of(payload, error) from error

    def stack(self, sequence: Any, element_type: Type) -> Any:
        return values.stack(sequence, element_type)

    def reduce(self, sequence: Any, zero: Any, op: Callable[[Any, Any], Any], spec: Type) -> Any:
        draws = current_draws()
        for iteration, element in enumerate(sequence):
            with draws.within(iteration).activate():
                zero = op(zero, element)
        return zero

    def map(self, sequence: Any, fn: Closure) -> Any:
        if fn.effect is Effect.NONE and not hasattr(sequence, "__len__"):
            return _Mapped(fn, sequence)
        results: list[Any] = []
        self.reduce(sequence, None, lambda _, element: results.append(fn(element)), StructType([]))
        return results

    def require(self, holds: Any, error: Callable[[], Exception]) -> None:
        if not holds:
            raise error()


@attrs.frozen(eq=False)
class _Mapped:
    """Stays as lazy as its source, which may be endless."""

    function: Closure
    source: Iterable[Any]

    def __iter__(self) -> Iterator[Any]:
        return map(self.function, self.source)

"""Programs whose calls have effects that can be observed, for `check_pass`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fedplug.registry.protocols import Effect
from fedplug.testing.installing import scratch_pack
from fedplug.tracing import Computation, Value, federated_computation


class Witness:
    """A pack with one intrinsic that does I/O, and one that draws. Both record their calls."""

    def __init__(self) -> None:
        self.pack = scratch_pack("effects")
        self._written: list[int] = []
        self._drawn: list[int] = []
        self._write = self._recording("write", Effect.UNKNOWN, self._written)
        self._draw = self._recording("draw", Effect.RANDOM, self._drawn)

    def _recording(self, name: str, effect: Effect, calls: list[int]) -> Callable[[Any], Value]:
        intrinsic = self.pack.declare(name, "int32 -> int32", effect=effect)

        @self.pack.implementation(intrinsic)
        def record(context: object, value: Any) -> Any:
            calls.append(int(value))
            return value

        return intrinsic

    def programs(self) -> list[Computation]:
        """Returns programs that tempt a pass to drop, merge, repeat or reorder calls."""

        def unused_write(value: Value) -> Any:
            self._write(value)
            return value

        def equal_calls(value: Value) -> Any:
            return [call(value) for call in (self._write, self._write, self._draw, self._draw)]

        def results_read_twice(value: Value) -> Any:
            return [self._write(value), self._draw(value)] * 2

        def writes_read_backwards(value: Value) -> Any:
            return [self._write(value), self._write(0)][::-1]

        bodies = unused_write, equal_calls, results_read_twice, writes_read_backwards
        return [federated_computation(body, np.int32) for body in bodies]

    def take(self) -> str:
        """Describes the calls since it was last asked. The order of draws does not matter."""
        calls = f"the writes {self._written} and {len(self._drawn)} draws"
        self._written.clear()
        self._drawn.clear()
        return calls

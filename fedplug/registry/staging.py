"""What a backend must provide for its payloads to be fused into a loop over clients."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from fedplug import ir
from fedplug.types import TensorType
from fedplug.values import Array


class CannotStageError(Exception):
    """Code cannot be compiled in the way that was asked. The message gives the reason."""


class StagedSequence(Protocol):
    """A sequence within code that is being compiled: the elements from `start` up to `stop`."""

    @property
    def start(self) -> Any: ...

    @property
    def stop(self) -> Any: ...

    def element(self, index: Any) -> Any: ...


class Stager(Protocol):
    """The parts from which a loop over clients is built, for one backend and one program.

    All but `jit` are used while `jit` traces its function. Any may raise `CannotStageError`.

    One method is optional. `bounded(count, most)` takes a traced batch size from 1 to `most`, and
    returns a `count` for `take`. With it, one static program serves every batch size: the backend
    pads the rows, and gives the results of the short batch, or else `jit` raises CannotStageError.
    """

    # Whether it can compile only where every shape is known.
    needs_static: bool

    @property
    def xp(self) -> Any:
        """The array namespace over the backend's tensors."""

    def inline(self, payload: ir.Compiled, argument: Any) -> Any:
        """Adds a payload's work. Sequences in `argument` are `StagedSequence`s."""

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        """Returns `tensor` as one of type `spec`."""

    def take(self, buffer: Any, start: Any, count: Any = None) -> Any:
        """Returns `count` rows of `buffer` from `start`, or with no count the row itself."""

    def loop(
        self,
        start: Any,
        stop: Any,
        body: Callable[[Any, list[Any]], tuple[list[Any], list[Any]]],
        state: list[Any],
        state_types: Sequence[TensorType],
        row_types: Sequence[TensorType] = (),
        capacity: int | None = None,
    ) -> tuple[list[Any], list[Any]]:
        """Runs `state, rows = body(index, state)`; returns the last state and the stacked rows.

        If there is a `capacity`, the stacks have that many rows, and the last are padding.
        """

    def switch(self, index: Any, branches: Sequence[Callable[[], list[Any]]]) -> list[Any]:
        """Runs the branch at `index`."""

    def jit(
        self, function: Callable[..., list[Any]], types: Sequence[TensorType], static: bool
    ) -> Callable[[Sequence[Array], int], list[Array]]:
        """Compiles `function`. The result takes arrays and a number of cores, from any thread.

        `static` asks for machine code, and promises that every shape is known while tracing.
        The result raises ArithmeticError if only these arrays are beyond it.
        """


class LockstepStager(Stager, Protocol):
    """A stager for code that runs in many lanes at once, on a device with its own memory.

    What its `jit` compiles takes arrays or tensors on the device, and gives tensors on the device.
    """

    @property
    def on_accelerator(self) -> bool:
        """Whether the device is one on which lanes are faster than a loop."""

    def across(self, function: Callable[..., list[Any]], *stacks: Any) -> list[Any]:
        """Runs `function` in a lane for each row of the stacks, which may be lists of tensors."""

    def greatest(self, number: Any) -> Any:
        """Returns the greatest of all lanes' numbers. It may steer `switch` and `repeat`."""

    def repeat(
        self,
        condition: Callable[[list[Any]], Any],
        body: Callable[[list[Any]], list[Any]],
        state: list[Any],
    ) -> list[Any]:
        """Runs `state = body(state)` while the condition holds, and returns the last state."""

    def send(self, arrays: Sequence[Array]) -> list[Any]:
        """Puts arrays on the device."""

    def send_start(self, array: Array, length: int) -> Any:
        """Copies a vector, of which only the first `length` entries matter, from any thread."""

    def fetch(self, tensors: Sequence[Any]) -> list[Array]:
        """Returns the values of tensors on the device."""

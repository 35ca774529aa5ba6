"""What strategies and backends must provide."""

import enum
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from fedplug import ir
from fedplug.types import TensorType, Type
from fedplug.values import Array

# A strategy's own record of one value for each client.
Handle: TypeAlias = Any


class Effect(enum.IntEnum):
    """What a call does besides giving its result. The greater of two effects covers both."""

    NONE = 0  # It may be dropped, merged or moved.
    RANDOM = 1  # It may be dropped, but must not be merged, or run more or less often.
    UNKNOWN = 2  # I/O, or anything else: it is left alone, in order.


class Strategy(Protocol):
    """Holds the clients' values and runs functions on them.

    The functions are plain callables on represented values. They may be called from any thread, or
    pickled. Three methods are optional: `close()`; `explain(call, count, known)`, which gives
    `fedplug explain` a mode and a reason; and async `tabulate(fn, shared, keys)`, which gives a
    pure closure's `fn(shared, key)` for each key, at the server.
    """

    # Whether the caller holds every client's data anyway.
    simulation: bool

    async def scatter(self, values: Sequence[Any], member_type: Type) -> Handle:
        """Gives each client its own value."""

    async def replicate(self, value: Any, member_type: Type, count: int) -> Handle:
        """Gives `count` clients the same value."""

    async def map(self, fn: Callable[..., Any], *clients: Handle) -> Handle:
        """Calls `fn` once for each client, with that client's value from each handle."""

    async def fold(
        self,
        clients: Handle,
        zero: Any,
        accumulate: Callable[[Any, Any], Any],
        merge: Callable[[Any, Any], Any],
    ) -> Any:
        """Accumulates each shard of clients from `zero`, and merges the shards in order."""

    async def gather(self, clients: Handle) -> Sequence[Any]:
        """Returns the values, in client order."""


class Backend(Protocol):
    """Runs one kind of payload. It takes any random numbers from `next_key(payload)`.

    Six methods are optional. `stager() -> Stager` lets it be fused, and with that,
    `lockstep_stager() -> LockstepStager` lets it run many clients at once. `unsafe_ops(payload)`
    names what `load` should refuse, which is otherwise any payload whose effect is unknown.
    `drain(sequences, element_type, whole)` reads its own kind of lazy sequence quickly, or returns
    None. Unless the program reads them `whole`, it takes only those that end and have no effect.
    `split_fold(payload)` returns the same function with its loop as a fold in the IR, or raises.
    `outline(payload) -> ir.outlines.Outline` lists a payload's functions, for the limits on size.
    """

    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        """Returns the represented result for a represented argument, or for None."""

    def effect(self, payload: ir.Compiled) -> Effect:
        """Returns the effect of calling the payload."""


class Engine(Protocol):
    """What local code computes on: NumPy arrays, or the symbolic tensors of a backend."""

    @property
    def xp(self) -> Any:
        """The array namespace that kernels are given."""

    def constant(self, value: Array) -> Any:
        """Returns the tensor for a literal."""

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        """Returns a kernel's output as a tensor of type `spec`, or raises TypeError."""

    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        """Calls a payload."""

    def stack(self, sequence: Any, element_type: Type) -> Any:
        """Returns a sequence's elements as one, stacked on a new first axis."""

    def reduce(self, sequence: Any, zero: Any, op: Callable[[Any, Any], Any], spec: Type) -> Any:
        """Folds a sequence from the left. `spec` is the type of the state."""

    def map(self, sequence: Any, fn: Any) -> Any:
        """Calls a closure on each element of a sequence, in order."""

    def require(self, holds: Any, error: Callable[[], Exception]) -> None:
        """Raises `error()` unless a scalar is true. Only then is it called, and on real values."""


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

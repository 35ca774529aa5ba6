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

"""The clients of one executor: their number, and work on them that knows whose it is."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug.executors.draws import Draws, current_draws
from fedplug.executors.errors import PayloadError
from fedplug.registry.protocols import Effect, Handle, Strategy
from fedplug.types import TensorType, Type
from fedplug.values import PerClient, resolved

_INDEX = TensorType(np.int64)


@attrs.frozen
class AtClient:
    """A function that first takes the client's index, which its draws and its errors need."""

    function: Callable[..., Any]
    draws: Draws
    # Whether its arguments may hold references, which are then loaded first.
    deferred: bool = False

    @property
    def effect(self) -> Effect:
        """The effect of calling it."""
        return getattr(self.function, "effect", Effect.NONE)

    def __call__(self, index: int, *arguments: Any) -> Any:
        try:
            with self.draws.at(int(index)).activate():
                return self.function(*(resolved(arguments) if self.deferred else arguments))
        except PayloadError as error:
            error.args = (*error.args[:2], int(index))
            raise
        except Exception as error:
            error.add_note(f"Raised at client {index}.")
            raise


@attrs.frozen
class _Accumulate:
    function: AtClient

    @property
    def effect(self) -> Effect:
        return self.function.effect

    def __call__(self, total: Any, indexed: tuple[int, Any]) -> Any:
        return self.function(indexed[0], total, indexed[1])


def _pair(index: int, member: Any) -> tuple[int, Any]:
    return index, member


def _same(member: Any) -> Any:
    return member


class Cohort:
    """A strategy, together with the number of clients once that is known, from index `first`."""

    def __init__(self, strategy: Strategy, count: int | None, first: int = 0) -> None:
        self.strategy = strategy
        # Whether any client's value is a reference.
        self.deferred = False
        self._first = first
        self._count = count
        self._indices: PerClient | None = None

    @property
    def count(self) -> int:
        """The number of clients."""
        if self._count is None:
            raise ValueError(
                "The number of clients is unknown, since no argument has a value for each client. "
                "Set it with deployment(num_clients=...)."
            )
        return self._count

    async def scatter(self, members: Any, member_type: Type) -> PerClient:
        """Gives each client its value."""
        if self._count not in (None, len(members)):
            raise ValueError(
                f"There are {self._count} clients, by `num_clients` or an earlier value, but a "
                f"value of type {{{member_type}}}@CLIENTS is given for {len(members)}."
            )
        self._count = len(members)
        return PerClient(await self.strategy.scatter(members, member_type))

    async def handle(self, value: Any, member_type: Type, *, load: bool = True) -> Handle:
        """Returns the strategy's handle to a value at the clients, which may be all-equal.

        With `load=False` any references stay in it, and `map` and `fold` load them one at a time.
        """
        if not isinstance(value, PerClient):
            return await self.strategy.replicate(value, member_type, self.count)
        if load and self.deferred:
            return (await self.map(_same, value.members)).members
        return value.members

    async def gather(self, value: Any, member_type: Type) -> Sequence[Any]:
        """Returns each client's value."""
        return await self.strategy.gather(await self.handle(value, member_type))

    async def indices(self) -> Handle:
        """Returns the handle to each client's index."""
        if self._indices is None:
            numbers = np.arange(self._first, self._first + self.count, dtype=np.int64)
            self._indices = await self.scatter(numbers, _INDEX)
        return self._indices.members

    def _at_client(self, function: Callable[..., Any]) -> AtClient:
        if isinstance(function, AtClient):
            return function
        return AtClient(function, current_draws().for_clients(function), self.deferred)

    async def map(self, function: Callable[..., Any], *handles: Handle) -> PerClient:
        """Calls `function` at each client."""
        indices = await self.indices()
        return PerClient(await self.strategy.map(self._at_client(function), indices, *handles))

    async def fold(
        self, handle: Handle, zero: Any, accumulate: Callable[..., Any], merge: Callable[..., Any]
    ) -> Any:
        """Folds the clients' values into one."""
        indexed = await self.strategy.map(_pair, await self.indices(), handle)
        return await self.strategy.fold(
            indexed, zero, _Accumulate(self._at_client(accumulate)), merge
        )

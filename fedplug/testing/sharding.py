"""The checks' own strategy: it runs no passes, and cuts the clients wherever it is told to."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fedplug.runtime import deployment
from fedplug.testing.installing import plugins, scratch_pack
from fedplug.types import Type

ONE_SHARD = "one shard"
# For a number of clients, where one shard ends and the next starts.
LAYOUTS: dict[str, Callable[[int], Sequence[int]]] = {
    ONE_SHARD: lambda count: [],
    "uneven shards": lambda count: sorted({1, count // 3 + 1} & set(range(count))),
    "a shard for each client": lambda count: range(1, count),
    "empty shards": lambda count: [0, 0, count // 2, count // 2, count],
}


class _Sharded:
    """A handle is a list of the clients' values."""

    simulation = True

    def __init__(self, layout: str) -> None:
        self._cuts = LAYOUTS[layout]

    async def scatter(self, values: Sequence[Any], member_type: Type) -> list[Any]:
        return list(values)

    async def replicate(self, value: Any, member_type: Type, count: int) -> list[Any]:
        return [value] * count

    async def map(self, fn: Callable[..., Any], *clients: list[Any]) -> list[Any]:
        return list(map(fn, *clients))

    async def fold(
        self,
        clients: list[Any],
        zero: Any,
        accumulate: Callable[[Any, Any], Any],
        merge: Callable[[Any, Any], Any],
    ) -> Any:
        bounds = itertools.pairwise([0, *self._cuts(len(clients)), len(clients)])
        totals = [functools.reduce(accumulate, clients[start:stop], zero) for start, stop in bounds]
        return functools.reduce(merge, totals)

    async def gather(self, clients: list[Any]) -> list[Any]:
        return clients


_pack = scratch_pack("sharded")
_pack.strategy(_pack.name, _Sharded)


@contextlib.contextmanager
def sharded(layout: str = ONE_SHARD) -> Iterator[None]:
    """Runs computations on shards of this layout, within a block."""
    with plugins(_pack), deployment(strategy=_pack.name, passes=[], layout=layout):
        yield

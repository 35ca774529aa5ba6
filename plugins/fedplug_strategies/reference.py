"""The `reference` strategy: one client at a time. Read it as the specification of the others."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from fedplug import Type, ir


class Reference:
    """A handle is the sequence of the clients' values."""

    simulation = True

    async def scatter(self, values: Sequence[Any], member_type: Type) -> Sequence[Any]:
        return values

    async def replicate(self, value: Any, member_type: Type, count: int) -> Sequence[Any]:
        return [value] * count

    async def map(self, fn: Callable[..., Any], *clients: Sequence[Any]) -> Sequence[Any]:
        return [fn(*members) for members in zip(*clients, strict=True)]

    async def fold(
        self,
        clients: Sequence[Any],
        zero: Any,
        accumulate: Callable[[Any, Any], Any],
        merge: Callable[[Any, Any], Any],
    ) -> Any:
        if len(clients) < 2:
            return functools.reduce(accumulate, clients, zero)
        # Two shards, so that a wrong `merge` shows on a laptop, and not first on a cluster.
        middle = len(clients) // 2
        first = functools.reduce(accumulate, clients[:middle], zero)
        return merge(first, functools.reduce(accumulate, clients[middle:], zero))

    async def gather(self, clients: Sequence[Any]) -> Sequence[Any]:
        return clients

    def explain(
        self, call: ir.Call, count: int | None, known: Callable[[ir.Node], Any]
    ) -> tuple[str, str]:
        """Returns how a call on the clients' values will run, and why."""
        return "interpreted", "it runs one client at a time"

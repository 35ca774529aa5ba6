"""The executor for code over placed values."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

from fedplug import ir
from fedplug.executors.clients import Cohort
from fedplug.executors.closures import Closure
from fedplug.executors.local import LocalExecutor
from fedplug.registry import Registry
from fedplug.registry.protocols import Strategy
from fedplug.types import FederatedType, StructType, Type
from fedplug.values import PerClient


class FederatingExecutor(LocalExecutor):
    """Runs the server's part itself, and gives intrinsics a strategy for the clients' part."""

    def __init__(
        self,
        strategy: Strategy | None = None,
        num_clients: int | None = None,
        plugins: Registry | None = None,
    ) -> None:
        super().__init__(plugins=plugins)
        if strategy is None:
            strategy = self.plugins.strategies[self.plugins.strategy].load()()
        self._cohort = self.clients = Cohort(strategy, num_clients)
        self.simulation = getattr(strategy, "simulation", False)
        self._local = LocalExecutor(self._engine, self.plugins)

    def closure(self, node: ir.Node, captured: Mapping[str, Any]) -> Closure:
        # A function that is handed to a strategy must not hold on to the clients.
        return Closure(node, captured, self._local)

    async def _wait(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return await coroutine

    async def scatter(self, value: Any, spec: Type) -> Any:
        async def hand_over(placed: PerClient, member: Type) -> PerClient:
            self.clients.deferred |= placed.deferred
            return await self.clients.scatter(placed.members, member)

        return await _at_clients(hand_over, value, spec)

    async def gather(self, value: Any, spec: Type) -> Any:
        async def fetch(placed: Any, member: Type) -> PerClient:
            return PerClient(await self.clients.gather(placed, member))

        return await _at_clients(fetch, value, spec)


async def _at_clients(change: Callable[[Any, Type], Awaitable[Any]], value: Any, spec: Type) -> Any:
    """Applies `change` to each part of `value` that has a member for each client."""
    if isinstance(spec, StructType):
        return tuple([await _at_clients(change, *pair) for pair in zip(value, spec, strict=True)])
    if isinstance(spec, FederatedType) and not spec.all_equal:
        return await change(value, spec.member)
    return value

"""The `composing` strategy: the five methods, over children that each have a shard of clients."""

import asyncio
import functools
import inspect
import operator
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from fedplug import Type, ir
from fedplug.extend import AtClient, Closure, Cohort, Effect, Handle, Strategy, make_strategy
from fedplug.values import PerClient
from fedplug_strategies.compiled.stage import Stage

T = TypeVar("T")


@attrs.frozen
class _Shard:
    child: Any
    clients: range


@attrs.frozen
class _Split:
    """A handle: one of its child's for each shard that has clients."""

    count: int
    parts: Sequence[Handle]


class Composing:
    """Splits the clients evenly, in order, among its children. Only partial totals come back.

    Args:
        shards: The number of children.
        child: Their strategy: its name, a mapping of "strategy" and its options, or a callable.
    """

    def __init__(
        self, shards: int = 2, child: str | Mapping[str, Any] | Callable[[], Strategy] = "compiled"
    ) -> None:
        if type(shards) is not int or shards < 1:
            raise ValueError(f"The option `shards` must be a positive integer, not {shards!r}.")
        make = child if callable(child) else _factory(child)
        self._children = [make() for _ in range(shards)]
        self.simulation = all(getattr(c, "simulation", False) for c in self._children)

    def _shards(self, count: int) -> list[_Shard]:
        total = len(self._children)
        shards = (
            _Shard(child, range(count * index // total, count * (index + 1) // total))
            for index, child in enumerate(self._children)
        )
        return [shard for shard in shards if shard.clients]

    async def _each(
        self, count: int, step: Callable[..., Awaitable[T]], *handles: _Split, using: Any = ()
    ) -> list[T]:
        """Runs `step(shard, *its handles)` for each shard: at once, unless `using` may do I/O."""
        calls = [
            functools.partial(step, shard, *(handle.parts[index] for handle in handles))
            for index, shard in enumerate(self._shards(count))
        ]
        if any(getattr(function, "effect", None) is Effect.UNKNOWN for function in using):
            return [await call() for call in calls]
        tasks = [asyncio.ensure_future(call()) for call in calls]
        try:
            return [await task for task in tasks]  # In order, so the first client's error wins.
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def scatter(self, values: Sequence[Any], member_type: Type) -> _Split:
        async def step(shard: _Shard) -> Handle:
            own = values[shard.clients.start : shard.clients.stop]
            return await shard.child.scatter(own, member_type)

        return _Split(len(values), await self._each(len(values), step))

    async def replicate(self, value: Any, member_type: Type, count: int) -> _Split:
        async def step(shard: _Shard) -> Handle:
            return await shard.child.replicate(value, member_type, len(shard.clients))

        return _Split(count, await self._each(count, step))

    async def map(self, fn: Callable[..., Any], *clients: _Split) -> _Split:
        async def step(shard: _Shard, *handles: Handle) -> Handle:
            return await shard.child.map(fn, *handles)

        count = clients[0].count
        return _Split(count, await self._each(count, step, *clients, using=[fn]))

    async def fold(
        self,
        clients: _Split,
        zero: Any,
        accumulate: Callable[[Any, Any], Any],
        merge: Callable[[Any, Any], Any],
    ) -> Any:
        async def step(shard: _Shard, handle: Handle) -> Any:
            return await shard.child.fold(handle, zero, accumulate, merge)

        totals = await self._each(clients.count, step, clients, using=[accumulate, merge])
        return functools.reduce(merge, totals) if totals else zero

    async def gather(self, clients: _Split) -> Sequence[Any]:
        parts = await self._each(clients.count, lambda s, handle: s.child.gather(handle), clients)
        return [member for part in parts for member in part]

    async def run_stage(self, stage: Stage) -> tuple[Any, Sequence[Handle]]:
        """Has each child run the whole stage on its shard."""

        async def step(shard: _Shard, *handles: Handle) -> tuple[Any, Sequence[Handle]]:
            own = stage.for_clients(shard.clients, handles)
            if hasattr(shard.child, "run_stage"):
                return await shard.child.run_stage(own)  # type: ignore[no-any-return]
            return await _by_five_methods(shard.child, own)

        functions = stage.work, stage.accumulate, stage.merge
        outcomes = await self._each(stage.count, step, *stage.columns, using=functions)
        totals = [total for total, _ in outcomes]
        kept = [_Split(stage.count, [own[i] for _, own in outcomes]) for i in range(stage.width)]
        return functools.reduce(stage.merge, totals) if totals else stage.zero, kept

    def explain(
        self, call: ir.Call, count: int | None, known: Callable[[ir.Node], Any]
    ) -> tuple[str, str]:
        """Returns how a call on the clients' values will run, and why."""
        return "composed", f"each of {len(self._children)} children plans for its own shard"

    async def close(self) -> None:
        for child in self._children:
            if hasattr(child, "close") and inspect.isawaitable(closing := child.close()):
                await closing


def _factory(child: object) -> Callable[[], Strategy]:
    options = {"strategy": child} if isinstance(child, str) else child
    if not isinstance(options, Mapping) or not isinstance(options.get("strategy"), str):
        raise TypeError(
            "The option `child` must be a strategy's name, or a mapping such as "
            f'{{"strategy": "composing", "shards": 3}}, not {child!r}.'
        )
    own = {name: value for name, value in options.items() if name != "strategy"}
    return functools.partial(make_strategy, options["strategy"], **own)


@attrs.frozen
class _Work:
    function: Closure
    # The inputs that all clients share, with None in the place of each of the others.
    inputs: tuple[Any, ...]

    @property
    def effect(self) -> Effect:
        return self.function.effect

    def __call__(self, *members: Any) -> Any:
        own = iter(members)
        return self.function(tuple(next(own) if value is None else value for value in self.inputs))


async def _by_five_methods(child: Strategy, stage: Stage) -> tuple[Any, Sequence[Handle]]:
    cohort = Cohort(child, stage.count, stage.first)
    shared = tuple(None if isinstance(value, PerClient) else value for value in stage.inputs)
    work = AtClient(_Work(stage.work, shared), stage.draws, stage.deferred)
    done = await child.map(work, await cohort.indices(), *stage.columns)
    updates = await child.map(operator.itemgetter(0), done)
    total = await cohort.fold(
        updates, stage.zero, AtClient(stage.accumulate, stage.draws), stage.merge
    )
    kept = await child.map(operator.itemgetter(1), done)
    return total, [await child.map(operator.itemgetter(i), kept) for i in range(stage.width)]

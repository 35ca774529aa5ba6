"""A whole strategy: five methods that run the clients on a pool of threads."""

import asyncio
import concurrent.futures
import contextvars
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import fedplug as fp
from fedplug.extend import Pack


class Threads:
    """A handle is a list of the clients' values."""

    simulation = True

    def __init__(self, shards: int = 4) -> None:
        self._shards = shards
        self._pool = concurrent.futures.ThreadPoolExecutor(shards)

    async def scatter(self, values: Sequence[Any], member_type: fp.Type) -> list[Any]:
        return list(values)

    async def replicate(self, value: Any, member_type: fp.Type, count: int) -> list[Any]:
        return [value] * count

    async def map(self, fn: Callable[..., Any], *clients: list[Any]) -> list[Any]:
        return await self._each(fn, zip(*clients, strict=True))

    async def fold(self, clients: list[Any], zero: Any, accumulate: Any, merge: Any) -> Any:
        size = len(clients) // self._shards + 1
        shards = [clients[index * size : (index + 1) * size] for index in range(self._shards)]
        totals = await self._each(functools.reduce, [(accumulate, part, zero) for part in shards])
        return functools.reduce(merge, totals)

    async def gather(self, clients: list[Any]) -> list[Any]:
        return clients

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def _each(self, fn: Callable[..., Any], calls: Iterable[Sequence[Any]]) -> list[Any]:
        # A thread finds the deployment in a copy of the caller's context.
        jobs = [self._pool.submit(contextvars.copy_context().run, fn, *call) for call in calls]
        return [await asyncio.wrap_future(job) for job in jobs]


pack = Pack("example.threads", api=1)
pack.strategy("example.threads", Threads)

if __name__ == "__main__":
    mean = fp.federated_computation(fp.federated_mean, fp.parse_type("{float32}@CLIENTS"))
    with fp.testing.plugins(pack), fp.deployment(strategy="example.threads", shards=2):
        print(mean([1.0, 2.0, 6.0]))

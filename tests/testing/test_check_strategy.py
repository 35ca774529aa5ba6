import functools

import numpy as np
import pytest

from fedplug.testing import check_strategy
from fedplug_strategies.reference import Reference


@pytest.mark.parametrize(
    ("strategy", "options"),
    [("reference", {}), ("compiled", {}), ("compiled", {"shards": 5}), (Reference(), {})],
)
def test_our_strategies_keep_the_laws(strategy, options):
    check_strategy(strategy, **options)


def test_an_unknown_option_is_the_callers_mistake():
    with pytest.raises(ValueError, match="no option 'shard'"):
        check_strategy("compiled", shard=2)


def halves(clients, zero, accumulate):
    middle = len(clients) // 2
    return [
        functools.reduce(accumulate, part, zero) for part in (clients[:middle], clients[middle:])
    ]


class NotAsync(Reference):
    def gather(self, clients):
        return clients


class Sorts(Reference):
    async def gather(self, clients):
        return sorted(clients)


class ReplicatesOnce(Reference):
    async def replicate(self, value, member_type, count):
        return [value]


class MapsTwice(Reference):
    async def map(self, fn, *clients):
        await super().map(fn, *clients)
        return await super().map(fn, *clients)


class MapsBackwards(Reference):
    async def map(self, fn, *clients):
        return (await super().map(fn, *clients))[::-1]


class MergesBackwards(Reference):
    async def fold(self, clients, zero, accumulate, merge):
        return merge(*reversed(halves(clients, zero, accumulate)))


class AccumulatesShards(Reference):
    async def fold(self, clients, zero, accumulate, merge):
        return accumulate(*halves(clients, zero, accumulate))


class SkipsZero(Reference):
    async def fold(self, clients, zero, accumulate, merge):
        return functools.reduce(accumulate, clients) if len(clients) else zero


class DropsTheOddClient(Reference):
    async def fold(self, clients, zero, accumulate, merge):
        return await super().fold(clients[: len(clients) // 2 * 2], zero, accumulate, merge)


class NeedsClients(Reference):
    async def fold(self, clients, zero, accumulate, merge):
        return functools.reduce(merge, [accumulate(zero, member) for member in clients])


class SwallowsErrors(Reference):
    async def map(self, fn, *clients):
        try:
            return await super().map(fn, *clients)
        except ValueError:
            return clients[0]


class RoundsValues(Reference):
    async def scatter(self, values, member_type):
        return np.round(values) if str(member_type) == "float32" else values


@pytest.mark.parametrize(
    ("strategy", "says"),
    [
        (object, "has no `scatter`"),
        (NotAsync, "`gather` is not async"),
        (Sorts, "in client order"),
        (ReplicatesOnce, "`replicate` gives every client"),
        (MapsTwice, "`map` runs once for each client"),
        (MapsBackwards, "each client's own values"),
        (MergesBackwards, "`merge` runs in shard order"),
        (AccumulatesShards, "joins shards with `merge`"),
        (SkipsZero, "each shard from `zero`"),
        (DropsTheOddClient, "takes in each client once"),
        (NeedsClients, "With 0 clients it raised TypeError"),
        (SwallowsErrors, "error reaches the caller"),
        (RoundsValues, "programs give the same results"),
    ],
)
def test_a_wrong_strategy_is_caught(strategy, says):
    with pytest.raises(AssertionError, match=f"{strategy.__name__} breaks the law.*{says}"):
        check_strategy(strategy)

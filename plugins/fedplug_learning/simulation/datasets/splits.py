"""Shares examples out among clients, named "0", "1" and so on. Each gets at least one."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from fedplug.values import Array
from fedplug_learning.ranges import checked_number
from fedplug_learning.simulation.datasets.arrays import Arrays, checked, count, regrouped
from fedplug_learning.simulation.datasets.client_data import ClientData, FromSource, Seed
from fedplug_learning.simulation.datasets.sources import InMemory


def split_evenly(examples: Any, num_clients: int, *, seed: Seed = None) -> ClientData:
    """Deals out every example at random, in shares whose sizes differ by one at most."""
    arrays = _enough(examples, num_clients)
    order = np.random.default_rng(seed).permutation(count(arrays))
    return _shared(arrays, _cut(order, num_clients))


def split_by_label_shards(
    examples: Any, labels: Any, num_clients: int, shards_per_client: int = 2, *, seed: Seed = None
) -> ClientData:
    """Sorts by label, cuts equal shards and deals those out, as McMahan et al. 2017 do."""
    if shards_per_client < 1:
        raise ValueError(f"A client needs at least 1 shard, not {shards_per_client}.")
    arrays, random = _enough(examples, num_clients, shards_per_client), np.random.default_rng(seed)
    shards = _cut(
        np.concatenate(_by_label(labels, arrays, random)), num_clients * shards_per_client
    )
    hands = random.permutation(len(shards)).reshape(num_clients, shards_per_client)
    shares = [random.permutation(np.concatenate([shards[i] for i in hand])) for hand in hands]
    return _shared(arrays, shares)


def split_dirichlet(
    examples: Any, labels: Any, num_clients: int, alpha: float, *, seed: Seed = None
) -> ClientData:
    """Shares each label out in proportions from Dirichlet(alpha). A small alpha is more uneven."""
    alpha = checked_number(alpha, "alpha", 0, ends=False)
    arrays, random = _enough(examples, num_clients), np.random.default_rng(seed)
    owners = np.empty(count(arrays), np.int64)
    for rows in _by_label(labels, arrays, random):
        sizes = random.multinomial(len(rows), random.dirichlet(np.full(num_clients, alpha)))
        owners[rows] = np.repeat(np.arange(num_clients), sizes)
    shares = _grouped(owners, num_clients, random)
    _fill_the_empty(shares)
    return _shared(arrays, shares)


def _enough(examples: Any, clients: int, each: int = 1) -> Arrays:
    arrays = checked(examples, "The examples")
    if clients < 1:
        raise ValueError(f"There must be at least 1 client, not {clients}.")
    if clients * each > count(arrays):
        raise ValueError(
            f"{count(arrays):,} training examples cannot be shared among {clients:,} clients"
            f"{f' of {each} shards each' if each > 1 else ''}. "
            + (
                f"Use at most {most} clients."
                if (most := count(arrays) // each)
                else "Use fewer shards."
            )
        )
    return arrays


def _cut(rows: Array, parts: int) -> list[Array]:
    return np.split(rows, len(rows) * np.arange(1, parts) // parts)


def _by_label(labels: Any, arrays: Arrays, random: np.random.Generator) -> list[Array]:
    if np.shape(labels) not in ((count(arrays),), (count(arrays), 1)):
        raise ValueError(
            f"There must be one label for each of the {count(arrays):,} examples, "
            f"but the labels' shape is {np.shape(labels)}."
        )
    classes, numbers = np.unique(np.ravel(labels), return_inverse=True)
    return _grouped(numbers, len(classes), random)


def _grouped(numbers: Array, groups: int, random: np.random.Generator) -> list[Array]:
    """Returns the rows that have each number, in a random order."""
    shuffled = random.permutation(len(numbers))
    order = shuffled[np.argsort(numbers[shuffled], kind="stable")]
    return np.split(order, np.cumsum(np.bincount(numbers, minlength=groups))[:-1])


def _fill_the_empty(shares: list[Array]) -> None:
    """Gives each client that drew nothing an example of the client that has most."""
    largest = [(-len(share), client) for client, share in enumerate(shares)]
    heapq.heapify(largest)
    for client in [client for client, share in enumerate(shares) if not len(share)]:
        size, donor = largest[0]
        shares[client], shares[donor] = shares[donor][-1:], shares[donor][:-1]
        heapq.heapreplace(largest, (size + 1, donor))


def _shared(arrays: Arrays, shares: Sequence[Array]) -> ClientData:
    clients = {str(number): share for number, share in enumerate(regrouped(arrays, shares))}
    return FromSource(clients, InMemory(clients))

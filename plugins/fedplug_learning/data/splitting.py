"""Shares examples out among clients."""

import itertools

import numpy as np

from fedplug_learning.data.examples import Examples


def split_evenly(examples: Examples, clients: int, random: np.random.Generator) -> list[Examples]:
    """Deals out every example at random, in shares whose sizes differ by one at most."""
    if clients > len(examples):
        raise ValueError(
            f"{len(examples):,} training examples cannot be shared among {clients:,} clients. "
            f"Use at most {len(examples)} clients."
        )
    shuffled = examples[random.permutation(len(examples))]
    bounds = (len(examples) * client // clients for client in range(clients + 1))
    return [shuffled[start:stop] for start, stop in itertools.pairwise(bounds)]

"""Draws cohorts. A round's cohort depends only on the seed and the round's number."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from fedplug_learning.ranges import checked_number

T = TypeVar("T")


def build_uniform_sampling_fn(
    sample_range: Sequence[T], replace: bool = False, random_seed: int | None = None
) -> Callable[[int, int], list[T]]:
    """Returns `sample(round_num, size)`, which draws `size` members with equal chances."""
    members, stream = list(sample_range), _streams(random_seed)

    def sample(round_num: int, size: int) -> list[T]:
        if size < 0 or (size > len(members) and not (replace and members)):
            raise ValueError(f"Cannot draw a cohort of {size} from {len(members)} clients.")
        return [members[i] for i in stream(round_num).choice(len(members), size, replace)]

    return sample


def build_poisson_sampling_fn(
    sample_range: Sequence[T], probability: float, random_seed: int | None = None
) -> Callable[[int], list[T]]:
    """Returns `sample(round_num)`, in which each member takes part by a draw of its own."""
    probability = checked_number(probability, "probability", 0, 1)
    members, stream = list(sample_range), _streams(random_seed)

    def sample(round_num: int) -> list[T]:
        # The same law as a coin for each member, at the cost of the cohort and not the population.
        random = stream(round_num)
        size = random.binomial(len(members), probability)
        return [members[i] for i in np.sort(random.choice(len(members), size, replace=False))]

    return sample


def _streams(seed: int | None) -> Callable[[int], np.random.Generator]:
    entropy = np.random.SeedSequence(seed).entropy
    return lambda number: np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[number]))

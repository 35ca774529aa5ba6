"""The settings of a training run, checked before any slow work."""

import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np

_SMALLEST_RATE, _LARGEST_RATE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def _at_least(least: int) -> Any:
    def check(_: object, option: "attrs.Attribute[int]", value: int) -> None:
        if value < least:
            raise ValueError(f"--{option.name} must be at least {least}, not {value}.")

    return attrs.field(validator=check)


@attrs.frozen(kw_only=True)
class Options:
    """Everything that decides what a run learns."""

    data: Path | None
    clients: int = _at_least(1)
    cohort: int = _at_least(1)
    batch: int = _at_least(1)
    hidden: tuple[int, ...]
    rate: float
    rounds: int = _at_least(1)
    seed: int = _at_least(0)

    def __attrs_post_init__(self) -> None:
        if self.cohort > self.clients:
            raise ValueError(
                f"--cohort {self.cohort} is more than --clients {self.clients}. "
                "Lower --cohort or raise --clients."
            )
        if not _SMALLEST_RATE <= self.rate <= _LARGEST_RATE:
            raise ValueError(
                f"--rate must be a positive number that float32 can hold, such as 0.1, "
                f"not {self.rate:g}."
            )

    def random(self, purpose: str, round_number: int = 0) -> np.random.Generator:
        """Returns a stream of its own, so that no draw depends on how many others were made."""
        key = (round_number, *purpose.encode())
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


def parse_hidden(text: str) -> tuple[int, ...]:
    """Returns the layer sizes in a text such as `200,200`. An empty text has none."""
    sizes = [size.strip() for size in text.split(",")] if text.strip() else []
    if not all(re.fullmatch("0*[1-9][0-9]*", size) for size in sizes):
        raise ValueError(
            f"--hidden must be positive layer sizes with commas between, such as 200,200, "
            f"or '' for a linear model, not {text!r}."
        )
    return tuple(map(int, sizes))

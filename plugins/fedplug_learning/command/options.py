"""The settings of a training run, checked before any slow work."""

import secrets
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from fedplug_learning.command.choices import ALGORITHMS

USUAL_CLIENTS, USUAL_COHORT, USUAL_HIDDEN = 30, 10, (200, 200)
USUAL_PROXIMAL, USUAL_DELTA = 0.01, 1e-5

_SMALLEST, _LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


def flag(name: str) -> str:
    """Returns the option that sets a field."""
    return "--" + name.removeprefix("given_").replace("_", "-")


def _at_least(least: int) -> Any:
    def check(_: object, option: "attrs.Attribute[int]", value: int | None) -> None:
        if value is not None and value < least:
            raise ValueError(f"{flag(option.name)} must be at least {least}, not {value}.")

    return attrs.field(validator=check)


def _positive() -> Any:
    def check(_: object, option: "attrs.Attribute[float]", value: float | None) -> None:
        if value is not None and not _SMALLEST <= value <= _LARGEST:
            raise ValueError(
                f"{flag(option.name)} must be a positive number that float32 can hold, "
                f"such as 0.1, not {value:g}."
            )

    return attrs.field(validator=check)


@attrs.frozen(kw_only=True)
class Options:
    """Everything that decides what a run learns. None stands for an option that was not given."""

    data: Path | None
    client_column: str | None
    label_column: str | None
    ignore_column: tuple[str, ...]
    decimal: str | None
    given_clients: int | None = _at_least(1)
    split: tuple[str, float] | None
    model: Path | None
    given_hidden: tuple[int, ...] | None
    algorithm: str
    aggregator: str
    given_cohort: int | None = _at_least(1)
    batch: int = _at_least(1)
    rate: float = _positive()
    given_server_rate: float | None = _positive()
    given_proximal: float | None = _positive()
    dp_noise: float | None = _positive()
    dp_clip: float | None = _positive()
    given_dp_delta: float | None = _positive()
    rounds: int = _at_least(1)
    given_seed: int | None = _at_least(0)

    @property
    def clients(self) -> int:
        return self.given_clients or USUAL_CLIENTS

    @property
    def cohort(self) -> int:
        return self.given_cohort or min(USUAL_COHORT, self.clients)

    @property
    def hidden(self) -> tuple[int, ...]:
        return USUAL_HIDDEN if self.given_hidden is None else self.given_hidden

    @property
    def server_rate(self) -> float:
        usual = self.rate if self.algorithm == "fedsgd" else ALGORITHMS[self.algorithm].server_rate
        return self.given_server_rate or usual

    @property
    def proximal(self) -> float:
        return self.given_proximal or (USUAL_PROXIMAL if self.algorithm == "fedprox" else 0.0)

    @property
    def dp_delta(self) -> float:
        return self.given_dp_delta or USUAL_DELTA

    @property
    def seed(self) -> int | None:
        """None if the noise and the cohorts must be unpredictable."""
        return self.given_seed if self.dp_noise else self.given_seed or 0

    def __attrs_post_init__(self) -> None:
        # A table's clients are not counted until it is read.
        if self.cohort > self.clients and (self.given_clients or self.client_column is None):
            raise ValueError(
                f"--cohort {self.cohort} is more than --clients {self.clients}. "
                "Lower --cohort or raise --clients."
                if self.client_column is None
                else f"--cohort {self.cohort} is more than the table's {self.clients} clients."
            )
        if self.dp_delta >= 1:
            raise ValueError(f"--dp-delta must be below 1, such as 1e-5, not {self.dp_delta:g}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")

    def check_combination(self) -> None:
        """Raises for an option that would have no effect, or that another one needs."""
        data, table = self.data, self.label_column is not None
        if data and not table and data.suffix.lower() in _TABLES and not data.is_dir():
            raise ValueError(f"{data} is a table, so --label-column must name its labels.")
        rules = [
            (data is None, "needs DATA", "label_column"),
            (not table, "needs --label-column", "client_column ignore_column decimal"),
            (
                self.client_column is not None,
                "cannot go with --client-column, which says who holds each row",
                "given_clients split",
            ),
            (self.model is not None, "cannot go with --model", "given_hidden"),
            (self.algorithm != "fedprox", "needs --algorithm fedprox", "given_proximal"),
            (self.algorithm == "fedsgd", "is --rate, for fedsgd", "given_server_rate"),
            (self.dp_noise is None, "needs --dp-noise", "dp_clip given_dp_delta"),
            (self.aggregator != "mean", "has a mean of its own, so drop --aggregator", "dp_noise"),
        ]
        for applies, complaint, names in rules:
            for name in names.split():
                value = getattr(self, name)
                if applies and value is not None and (value or name != "ignore_column"):
                    raise ValueError(f"{flag(name)} {complaint}.")

    def recipe(self) -> dict[str, Any]:
        """Returns the values that a resumed run must share. Files count by content, elsewhere."""
        names = (field.name.removeprefix("given_") for field in attrs.fields(Options))
        values = {name: getattr(self, name) for name in names} | {
            "split": self.split or ("even", 0)
        }
        return {flag(n): v for n, v in values.items() if n not in ("data", "model", "rounds")}

    def random(self, purpose: str, round_number: int = 0) -> np.random.Generator:
        """Returns a stream of its own, so that no draw depends on how many others were made."""
        key = (round_number, *purpose.encode())
        return np.random.default_rng(np.random.SeedSequence(self.seed or 0, spawn_key=key))

    def secret(self, purpose: str, round_number: int = 0) -> int:
        """Returns a seed for draws that privacy rests on. It is fresh if the run has no seed."""
        if self.seed is None:
            return secrets.randbits(128)
        return int.from_bytes(self.random(purpose, round_number).bytes(16))

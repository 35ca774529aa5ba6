"""How much privacy the rounds of a private aggregator spend, according to dp-accounting."""

import contextlib
import importlib
import logging
import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Literal

from fedplug_learning.ranges import checked_number

Sampling = Literal["poisson", "fixed", "none"]

#: For each sampling, the two populations that its epsilon makes hard to tell apart.
NEIGHBOURS: dict[Sampling, str] = {
    "poisson": "one client is added or removed",
    "fixed": "one client's data is replaced",
    "none": "one client's updates are withheld, and no other takes its place",
}


def epsilon(
    *,
    noise_multiplier: float,
    rounds: int,
    delta: float,
    sampling: Sampling,
    population: int | None = None,
    clients_per_round: float | None = None,
) -> float:
    """Returns an upper bound on each client's epsilon at `delta`, by Renyi accounting.

    Args:
        noise_multiplier: The one given to the aggregator. With 0, epsilon is infinite.
        rounds: Every round that was run on this data, those before a resumption too.
        delta: Between 0 and 1, and well below `1 / population`.
        sampling: How the cohorts were really drawn. With "poisson", each client joins each round on
            its own, with chance `clients_per_round / population`. With "fixed", each round draws
            `clients_per_round` different clients, uniformly and afresh. Both hold only if the draws
            are secret, so not for a seed that others know. "none" assumes only that the cohorts do
            not depend on the data, and that none holds a client twice.
        population: How many clients the cohorts are drawn from. "none" does not need it.
        clients_per_round: The size of a cohort, or its expected size. "none" does not need it.
    """
    if sampling not in NEIGHBOURS:
        raise ValueError(
            f"There is no accounting for the sampling {sampling!r}. Give 'poisson' or 'fixed' if "
            "the cohorts were drawn so, and otherwise 'none'."
        )
    noise = checked_number(noise_multiplier, "noise_multiplier", 0)
    count = _whole(rounds, "rounds", 0)
    delta = checked_number(delta, "delta", 0, 1, ends=False)
    dp = _library()
    relation, events = _one_round(dp, noise, sampling, population, clients_per_round)
    if not count or not noise:
        return math.inf if count else 0.0
    with _without_notes():
        accounts = [
            dp.rdp.RdpAccountant(neighboring_relation=relation).compose(event, count)
            for event in events
        ]
    return min(float(account.get_epsilon(delta)) for account in accounts)


@contextlib.contextmanager
def _without_notes() -> Iterator[None]:
    """Hides the library's warnings that it skips a Renyi order, which only loosens the bound."""

    def matters(record: logging.LogRecord) -> bool:
        return "Excluding this order" not in str(record.msg)

    # absl would configure the root logger, if that had no handler.
    library, placeholder = logging.getLogger("absl"), logging.NullHandler()
    library.addFilter(matters)
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)
        library.removeFilter(matters)


def _one_round(
    dp: Any, noise: float, sampling: Sampling, population: int | None, cohort: float | None
) -> tuple[Any, list[Any]]:
    """Returns the neighbouring relation, and events that each bound one round under it."""
    relations = dp.NeighboringRelation
    if sampling == "none":
        return relations.ADD_OR_REMOVE_ONE, [dp.GaussianDpEvent(noise)]
    if population is None or cohort is None:
        raise ValueError(f"The sampling {sampling!r} needs `population` and `clients_per_round`.")
    size = _whole(population, "population", 1)
    if not 0 < checked_number(cohort, "clients_per_round") <= size:
        raise ValueError(f"A cohort of {cohort} cannot be drawn from {size} clients.")
    if sampling == "poisson":
        event = dp.PoissonSampledDpEvent(cohort / size, dp.GaussianDpEvent(noise))
        return relations.ADD_OR_REMOVE_ONE, [event]
    # A replaced client can move the sum by two clips, and this accountant leaves that to us.
    gaussian = dp.GaussianDpEvent(noise / 2)
    drawn = _whole(cohort, "clients_per_round", 1)
    # For a large cohort, the bound that uses the sampling is the looser one.
    return relations.REPLACE_ONE, [
        dp.SampledWithoutReplacementDpEvent(size, drawn, gaussian),
        gaussian,
    ]


def _whole(value: float, name: str, least: int) -> int:
    if checked_number(value, name, least) % 1:
        raise ValueError(f"`{name}` must be a whole number, not {value}.")
    return int(value)


def _library() -> ModuleType:
    try:
        return importlib.import_module("dp_accounting")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "An epsilon needs dp-accounting. Install it with `pip install 'fedplug[dp]'`.",
            name=error.name,
        ) from error

"""The guarantee of a private run."""

from typing import NamedTuple

from fedplug_learning import privacy
from fedplug_learning.command.options import Options


class Guarantee(NamedTuple):
    """The content of privacy.json."""

    epsilon: float
    delta: float
    rounds: int
    noise_multiplier: float
    sampling: str
    sampling_probability: float
    neighbours: str
    seeded: bool


def guarantee(options: Options, rounds: int) -> Guarantee | None:
    """Returns what so many rounds spend, if the run is private. Its cohorts are then Poisson."""
    if options.dp_noise is None:
        return None
    epsilon = privacy.epsilon(
        noise_multiplier=options.dp_noise,
        rounds=rounds,
        delta=options.dp_delta,
        sampling="poisson",
        population=options.clients,
        clients_per_round=options.cohort,
    )
    return Guarantee(
        epsilon=epsilon,
        delta=options.dp_delta,
        rounds=rounds,
        noise_multiplier=options.dp_noise,
        sampling="poisson",
        sampling_probability=options.cohort / options.clients,
        neighbours=privacy.NEIGHBOURS["poisson"],
        seeded=options.seed is not None,
    )

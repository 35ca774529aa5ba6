"""`fedplug.simulation`: clients' data, and the choice of who takes part in a round."""

from fedplug_learning.missing import explaining
from fedplug_learning.simulation import datasets
from fedplug_learning.simulation.sampling import (
    build_poisson_sampling_fn,
    build_uniform_sampling_fn,
)

__all__ = ["build_poisson_sampling_fn", "build_uniform_sampling_fn", "datasets"]
__getattr__ = explaining("simulation")

"""Gets the data that a run's options ask for."""

import itertools

from fedplug_learning.command.options import Options
from fedplug_learning.data.examples import Population
from fedplug_learning.data.images import read_image_folder
from fedplug_learning.data.splitting import split_evenly
from fedplug_learning.data.synthetic import synthetic
from fedplug_learning.memory import check_fits_in_memory

# A round holds float32 weights, gradients and changes, and float64 totals, all at once.
_BYTES_PER_WEIGHT = 40


def load_population(options: Options) -> Population:
    """Reads and splits the folder of data or, with none, generates the synthetic benchmark."""
    random = options.random("data")
    if options.data is None:
        return synthetic(alpha=1, beta=1, clients=options.clients, random=random)
    train, test = read_image_folder(options.data)
    classes = 1 + int(max(train.labels.max(), test.labels.max()))
    clients = split_evenly(train, options.clients, random)
    return Population(str(options.data), clients, test, classes)


def check_model_fits(options: Options, population: Population) -> None:
    """Raises if the model for this population is too large to train on this machine."""
    sizes = (population.width, *options.hidden, population.classes)
    weights = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(sizes))
    check_fits_in_memory(
        weights * _BYTES_PER_WEIGHT, f"Training {weights:,} weights", "Make --hidden smaller."
    )

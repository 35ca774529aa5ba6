"""Gets the data that a run's options ask for."""

from pathlib import Path

import attrs
import numpy as np

from fedplug.values import Array
from fedplug_learning.command.options import Options
from fedplug_learning.data.examples import Examples, Population
from fedplug_learning.data.images import read_image_folder
from fedplug_learning.data.synthetic import synthetic
from fedplug_learning.files import explained
from fedplug_learning.simulation import datasets
from fedplug_learning.simulation.datasets.arrays import joined, regrouped, take

_TEST_SHARE = 0.2


def load_population(options: Options) -> Population:
    """Reads and shares out the data or, with none, generates the synthetic benchmark."""
    random = options.random("data")
    if options.data is None:
        made = synthetic(alpha=1, beta=1, clients=options.clients, random=random)
        if options.split is None:
            return made
        return attrs.evolve(made, clients=_split(joined(made.shares), options, random))
    if options.label_column is not None:
        return _from_table(options.data, options.label_column, options, random)
    train, test = read_image_folder(options.data)
    classes = 1 + int(max(train[1].max(), test[1].max()))
    return Population(str(options.data), _split(train, options, random), test, classes)


def settled(options: Options, population: Population) -> Options:
    """Returns the options with the number of clients that the data turned out to have."""
    return attrs.evolve(options, given_clients=len(population.clients.client_ids))


def _split(train: Examples, options: Options, random: np.random.Generator) -> datasets.ClientData:
    clients, labels = options.clients, train[1]
    match options.split:
        case ("shards", shards):
            return datasets.split_by_label_shards(train, labels, clients, int(shards), seed=random)
        case ("dirichlet", alpha):
            return datasets.split_dirichlet(train, labels, clients, alpha, seed=random)
    return datasets.split_evenly(train, clients, seed=random)


def _from_table(
    path: Path, label_column: str, options: Options, random: np.random.Generator
) -> Population:
    from fedplug_learning.data.tabular import read_labelled_table

    with explained(f"Cannot read {path}"):
        examples, owned, feature_names, class_names = read_labelled_table(
            path, label_column, options.client_column, options.ignore_column, options.decimal
        )
    groups = {"": np.arange(len(examples[1]))} if owned is None else owned
    # A stream for each client: privacy is for one client's absence, which must change no other.
    held, kept = zip(
        *(_hold_out(rows, options.random(f"hold out {name}")) for name, rows in groups.items()),
        strict=True,
    )
    if not sum(map(len, held)):
        raise ValueError(
            f"{path} has too few rows to spare any for the test, which takes a fifth of each "
            "client's and leaves it at least one."
        )
    shares = regrouped(examples, kept)
    clients = (
        _split(shares[0], options, random)
        if owned is None
        else datasets.ClientData.from_arrays(dict(zip(owned, shares, strict=True)))
    )
    test, classes = take(examples, np.concatenate(held)), 1 + int(examples[1].max())
    return Population(str(path), clients, test, classes, feature_names, class_names)


def _hold_out(rows: Array, random: np.random.Generator) -> list[Array]:
    """Returns rows to test and rows to train on. Rounding at random lets small clients give too."""
    count = min(int(len(rows) * _TEST_SHARE + random.random()), len(rows) - 1)
    return np.split(random.permutation(rows), [count])

"""Measures test accuracy by round on an MNIST-like folder, and draws the chart in docs/accuracy.md.

The median is that of examples/fedplug-robust, which must be installed.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import fedplug as fp
from fedplug_learning.data.images import read_image_folder

CLIENTS, COHORT, BATCH, HIDDEN, RATE, CLASSES = 100, 10, 10, (200, 200), 0.1, 10
POISONED, BRIGHTNESS = CLIENTS // 5, 10
EVERY, LAST = 2, 20

MEDIAN = "robust/federated_median"
# For each panel and curve: Dirichlet's alpha or None, poisoned clients, and the aggregator.
PANELS = {
    "How the examples are split": {
        "Even": (None, 0, None),
        "Dirichlet, alpha 0.5": (0.5, 0, None),
        "Dirichlet, alpha 0.1": (0.1, 0, None),
    },
    "A fifth of the clients poisoned (even split)": {
        "Median, no poison": (None, 0, MEDIAN),
        "Median, poisoned": (None, POISONED, MEDIAN),
        "Mean, poisoned": (None, POISONED, None),
    },
}


def poison(batches):
    """Gives every label the next class, and scales the pixels to make the updates larger."""
    return [(x * BRIGHTNESS, (y + 1) % CLASSES) for x, y in batches]


def population(train, alpha, poisoned, seed):
    datasets = fp.simulation.datasets
    if alpha is None:
        data = datasets.split_evenly(train, CLIENTS, seed=seed)
    else:
        data = datasets.split_dirichlet(train, train[1], CLIENTS, alpha, seed=seed)
    clients = [data.batches(client, BATCH) for client in data.client_ids]
    return [*map(poison, clients[:poisoned]), *clients[poisoned:]]


def curve(clients, test, aggregator, rounds, seed):
    """Returns the test accuracy after every `EVERY` rounds."""
    images, labels = test
    width = images.shape[1]
    keras.utils.set_random_seed(seed)
    hidden = [keras.layers.Dense(units, "relu") for units in HIDDEN]
    model = fp.learning.models.from_keras_model(
        keras.Sequential([keras.Input([width]), *hidden, keras.layers.Dense(CLASSES)]),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        (fp.TensorType(np.float32, [None, width]), fp.TensorType(np.int32, [None])),
    )
    process = fp.learning.algorithms.build_weighted_fed_avg(
        model, fp.learning.optimizers.build_sgdm(RATE), model_aggregator=aggregator
    )
    sample = fp.simulation.build_uniform_sampling_fn(clients, random_seed=seed)
    state, accuracies = process.initialize(), []
    for number in range(1, rounds + 1):
        state = process.next(state, sample(number, COHORT)).state
        if number % EVERY == 0:
            logits = model.predict_on_batch(process.get_model_weights(state), images, False)
            accuracies.append(np.mean(np.argmax(logits, axis=1) == labels))
    return accuracies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the four IDX files")
    parser.add_argument("chart", type=Path, help="the picture to write")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.rounds < LAST:
        parser.error(f"Give at least {LAST} rounds.")
    train, test = read_image_folder(options.folder)

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels, colours = figure.subplots(1, len(PANELS), sharey=True), (f"C{n}" for n in range(10))
    rounds = range(EVERY, options.rounds + 1, EVERY)
    print(f"| Run | Round {LAST} | Mean of the last {LAST} | Worst of them |\n|---|---|---|---|")
    for axes, (title, runs) in zip(panels, PANELS.items(), strict=True):
        for name, (alpha, poisoned, aggregator) in runs.items():
            clients = population(train, alpha, poisoned, options.seed)
            found = curve(clients, test, aggregator, options.rounds, options.seed)
            late = found[-LAST // EVERY :]
            figures = found[LAST // EVERY - 1], np.mean(late), min(late)
            print(f"| {name} | {' | '.join(f'{x:.1%}' for x in figures)} |", flush=True)
            axes.plot(rounds, found, color=next(colours), label=name)
        axes.set(title=title, xlabel="Round", xlim=(0, options.rounds), ylim=(0, 1))
        axes.grid(alpha=0.3)
        axes.legend(loc="best")
    panels[0].set_ylabel("Test accuracy")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.savefig(options.chart, dpi=100)


if __name__ == "__main__":
    main()

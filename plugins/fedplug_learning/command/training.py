"""The rounds of a run. Importing this module imports TensorFlow."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fedplug_learning.algorithms.central_test import central_test
from fedplug_learning.algorithms.fed_avg import fed_avg_round
from fedplug_learning.command.options import Options
from fedplug_learning.command.run_folder import Metrics
from fedplug_learning.data.examples import Population
from fedplug_learning.models.dense import dense_classifier
from fedplug_learning.models.functional import Weights, functional_model_from_keras


class Training:
    """A model, and the population that trains it."""

    def __init__(self, options: Options, population: Population) -> None:
        self._options, self._population = options, population
        self._keras_model = dense_classifier(
            population.width, options.hidden, population.classes, options.random("model")
        )

    def rounds(self) -> Iterator[tuple[Weights, Metrics]]:
        """Yields each round's outcome, and raises at the first that is not finite."""
        options, model = self._options, functional_model_from_keras(self._keras_model)
        run_round = fed_avg_round(model, options.rate)
        test = central_test(model, self._population.test)
        datasets = [client.batches(options.batch) for client in self._population.clients]
        weights = model.initial_weights
        for number in range(1, options.rounds + 1):
            started = time.perf_counter()
            random = options.random("cohort", number)
            cohort = random.choice(options.clients, options.cohort, replace=False)
            # Divergence is reported below, and NumPy's warnings would only bury that report.
            with np.errstate(over="ignore", invalid="ignore"):
                weights, train_loss, examples = run_round(weights, [datasets[i] for i in cohort])
            trained = time.perf_counter()
            test_loss, accuracy = test(weights)
            if not all(np.isfinite(array).all() for array in (*weights, train_loss, test_loss)):
                raise ValueError(
                    f"Training diverged in round {number}: the weights or the loss are no longer "
                    f"finite. Try a --rate below {options.rate:g}."
                )
            scores = (float(train_loss), test_loss, accuracy)
            seconds = (trained - started, time.perf_counter() - trained)
            figures = (round(figure, 6) for figure in (*scores, *seconds))
            yield weights, Metrics(number, int(examples), *figures)

    def save(self, weights: Weights, path: Path) -> None:
        """Writes the Keras model with these weights."""
        self._keras_model.set_weights(weights)
        self._keras_model.save(path)

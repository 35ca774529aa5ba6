"""The rounds of a run. Importing this module imports TensorFlow."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fedplug
from fedplug_learning import simulation
from fedplug_learning.command.central_test import central_test
from fedplug_learning.command.classifiers import classifier
from fedplug_learning.command.metrics import Metrics
from fedplug_learning.command.options import Options
from fedplug_learning.command.processes import learning_process
from fedplug_learning.data.examples import Examples, Population
from fedplug_learning.models import from_keras_model


class Training:
    """A model, and the population that trains it. A round depends only on its state and number."""

    def __init__(self, options: Options, population: Population) -> None:
        self._options = options
        self._keras_model = keras_model = classifier(options, population)
        shape = keras_model.input_shape[1:]

        def shaped(examples: Examples) -> Examples:
            return examples[0].reshape(-1, *shape), examples[1]

        batch = fedplug.TensorType(np.float32, (None, *shape)), fedplug.TensorType(np.int32, [None])
        model = from_keras_model(keras_model, keras_model.loss, batch)
        self._process = learning_process(options, model)
        threshold = 0.0 if keras_model.loss.get_config()["from_logits"] else 0.5
        self._test = central_test(model, shaped(population.test), threshold)
        data = population.clients.map(shaped)
        batches = [data.batches(client, options.batch) for client in data.client_ids]
        self._cohort = _sampler(options, batches)

    def initial_state(self) -> Any:
        """Returns the state before the first round."""
        with self._seeded(0, self._options.cohort):
            return self._process.initialize()

    def run_round(self, state: Any, number: int) -> tuple[Any, Metrics]:
        """Returns a round's outcome, or raises if it is not finite."""
        started, cohort = time.perf_counter(), self._cohort(number)
        # Divergence is reported below, and NumPy's warnings would only bury that report.
        with self._seeded(number, len(cohort)), np.errstate(over="ignore", invalid="ignore"):
            state, measured = self._process.next(state, cohort)
        trained = time.perf_counter()
        test_loss, accuracy = self._test(state.global_model_weights)
        work = measured["client_work"]
        train, left_out = work["train"], int(work["non_finite_clients"])
        # Whether a private run stops must not depend on what one cohort did.
        all_lost = left_out == len(cohort) and self._options.dp_noise is None
        if all_lost or measured["finalizer"]["update_non_finite"] or not np.isfinite(test_loss):
            raise ValueError(
                f"Training diverged in round {number}: the weights or the loss are no longer "
                f"finite. Try a --rate below {self._options.rate:g}."
            )
        scores = (float(train["loss"]), test_loss, accuracy)
        seconds = (trained - started, time.perf_counter() - trained)
        figures: Any = [round(figure, 6) for figure in (*scores, *seconds)]
        row = Metrics._make([number, int(train["num_examples"]), *figures, len(cohort), left_out])
        return state, row if self._options.dp_noise is None else row.without_cohort()

    def save(self, state: Any, path: Path) -> None:
        """Writes the Keras model with the weights of this state."""
        state.global_model_weights.assign_weights_to(self._keras_model)
        self._keras_model.save(path)

    def _seeded(self, number: int, clients: int) -> Any:
        # A seed is always given, or one in the environment would make the noise predictable.
        return fedplug.deployment(seed=self._options.secret("round", number), num_clients=clients)


def _sampler(options: Options, clients: Sequence[Any]) -> Callable[[int], list[Any]]:
    seed = options.secret("cohort")
    if options.dp_noise:
        return simulation.build_poisson_sampling_fn(clients, options.cohort / len(clients), seed)
    sample = simulation.build_uniform_sampling_fn(clients, random_seed=seed)
    return lambda number: sample(number, options.cohort)

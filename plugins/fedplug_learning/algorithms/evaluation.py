"""Evaluation on the clients' data."""

from typing import Any

import tensorflow as tf

import fedplug as fp
from fedplug_learning.algorithms.passes import Pass, Progress, Tally, as_model, over_batches
from fedplug_learning.algorithms.rounds import at_server, learning_process
from fedplug_learning.algorithms.templates import LearningProcess


def build_fed_eval(
    model_fn: Any, model_distributor: fp.templates.MeasuredProcess | None = None
) -> LearningProcess:
    """Returns the process that measures its state's weights, in each round and over all rounds.

    Give it the weights with `set_model_weights`. No client is left out, so a NaN shows.
    """
    model = as_model(model_fn)
    model_pass = Pass(model, training=False)

    def step(weights: Any, progress: Progress, batch: Any) -> Progress:
        return model_pass.step(weights.trainable, weights.non_trainable, progress, batch)[2]

    evaluate = over_batches(
        lambda weights: model_pass.start(weights.non_trainable),
        step,
        lambda _, progress: progress.tally,
        model.weights_type,
        model.batch_type,
    )

    def report(earlier: Tally, current: Tally) -> Any:
        total = tf.nest.map_structure(tf.add, earlier, current)
        metrics = {
            "current_round_metrics": model_pass.finalize(current),
            "total_rounds_metrics": model_pass.finalize(total),
        }
        return total, {"eval": metrics}

    def start() -> dict[str, Any]:
        return {"client_work": at_server(fp.tensorflow.computation(model_pass.no_batches))}

    def run(state: Any, weights: Any, data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        current = fp.federated_sum(fp.federated_map(evaluate, (weights, data)))
        total, metrics = fp.federated_map(
            fp.tensorflow.computation(report), (state.client_work, current)
        )
        return {"client_work": total}, {"client_work": metrics}

    return learning_process(model, model_distributor, start, run)

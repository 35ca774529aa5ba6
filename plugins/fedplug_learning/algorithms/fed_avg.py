"""Federated averaging, from McMahan et al. 2017."""

from typing import Any

import numpy as np
import tensorflow as tf

import fedplug as fp
from fedplug_learning.models.functional import FunctionalModel

# Too small to change a count, but it makes a mean over no examples 0 where it would be 0 / 0.
_NEGLIGIBLE = np.finfo(np.float32).tiny


def fed_avg_round(model: FunctionalModel, rate: float) -> fp.Computation:
    """Returns one round, from weights and clients' batches to weights, mean loss and examples.

    Each client makes one pass of SGD. The server moves by the clients' mean change, weighted by
    their examples.
    """
    weights_type, data_type = model.weights_type, fp.SequenceType(model.batch_type)
    # Weights or their weighted change, then the loss added up over examples, then their number.
    tally_type = fp.to_type((weights_type, np.float32, np.float32))

    def start(weights: Any) -> Any:
        return weights, 0.0, 0.0

    def step(tally: Any, batch: Any) -> Any:
        (weights, loss_sum, examples), (features, labels) = tally, batch
        weights = list(weights)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            losses = model.loss(labels, model.predict(weights, features))
            loss = tf.reduce_mean(losses)
        gradients = tape.gradient(loss, weights)
        moved = tuple(w - rate * g for w, g in zip(weights, gradients, strict=True))
        size = tf.cast(tf.size(labels), tf.float32)
        return moved, loss_sum + tf.reduce_sum(losses), examples + size

    def weigh_change(initial: Any, tally: Any) -> Any:
        trained, loss_sum, examples = tally
        change = tuple(examples * (new - old) for new, old in zip(trained, initial, strict=True))
        return change, loss_sum, examples

    def apply_mean_change(weights: fp.Value, total: fp.Value) -> Any:
        change, loss_sum, examples = total
        divisor = examples + _NEGLIGIBLE
        return weights + change / divisor, loss_sum / divisor, examples

    local = fp.tensorflow.computation

    def train_client(weights: fp.Value, data: fp.Value) -> Any:
        zero = local(start, weights_type)(weights)
        tally = fp.sequence_reduce(data, zero, local(step, tally_type, model.batch_type))
        return local(weigh_change, weights_type, tally_type)(weights, tally)

    def run_round(weights: fp.Value, data: fp.Value) -> Any:
        train = fp.federated_computation(train_client, weights_type, data_type)
        total = fp.federated_sum(fp.federated_map(train, (fp.federated_broadcast(weights), data)))
        update = fp.federated_computation(apply_mean_change, weights_type, tally_type)
        return fp.federated_map(update, (weights, total))

    computation: fp.Computation = fp.federated_computation(
        run_round,
        fp.FederatedType(weights_type, fp.SERVER),
        fp.FederatedType(data_type, fp.CLIENTS),
    )
    return computation

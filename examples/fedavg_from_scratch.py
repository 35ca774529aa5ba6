"""Federated averaging in the core language, on a linear regression."""

from typing import Any

import numpy as np
import tensorflow as tf

import fedplug as fp

WEIGHTS = fp.TensorType(np.float32, [3])
BATCH = fp.to_type((fp.TensorType(np.float32, [None, 3]), fp.TensorType(np.float32, [None])))
DATA = fp.SequenceType(BATCH)
PROGRESS = fp.to_type({"weights": WEIGHTS, "examples": np.float32})
RATE = 0.1


@fp.tensorflow.computation(PROGRESS, BATCH)
def step(progress: Any, batch: Any) -> Any:
    weights, (x, y) = progress["weights"], batch
    with tf.GradientTape() as tape:
        tape.watch(weights)
        loss = tf.reduce_mean(tf.square(tf.linalg.matvec(x, weights) - y))
    return {
        "weights": weights - RATE * tape.gradient(loss, weights),
        "examples": progress["examples"] + tf.cast(tf.size(y), tf.float32),
    }


@fp.federated_computation(WEIGHTS, DATA)
def train(weights: fp.Value, data: fp.Value) -> fp.Value:
    return fp.sequence_reduce(data, {"weights": weights, "examples": 0.0}, step)


@fp.federated_computation(fp.FederatedType(WEIGHTS, fp.SERVER), fp.FederatedType(DATA, fp.CLIENTS))
def run_round(weights: fp.Value, data: fp.Value) -> fp.Value:
    trained = fp.federated_map(train, (fp.federated_broadcast(weights), data))
    return fp.federated_mean(trained.weights, trained.examples)


def main() -> None:
    random, truth = np.random.default_rng(0), np.array([1.0, -2.0, 0.5])
    clients = [[(x, x @ truth) for x in random.normal(size=(n, 8, 3))] for n in (2, 3, 5)]
    weights = np.zeros(3)
    for _ in range(15):
        weights = run_round(weights, clients)
    print("Learned", weights, "for", truth)
    assert np.allclose(weights, truth, atol=0.01)


if __name__ == "__main__":
    main()

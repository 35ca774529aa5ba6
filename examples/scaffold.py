"""SCAFFOLD (Karimireddy et al. 2020), in which each client keeps state between rounds.

A client's control is its estimate of its own gradient. Its steps swap that for the population's,
so that they do not drift to its own optimum. A round takes the cohort's controls and returns them
anew, and the caller keeps them until those clients are next sampled.
"""

from typing import Any

import numpy as np
import tensorflow as tf

import fedplug as fp

VECTOR = fp.TensorType(np.float32, [2])
DATA = fp.to_type((fp.TensorType(np.float32, [None, 2]), fp.TensorType(np.float32, [None])))
SERVER_STATE = fp.to_type({"weights": VECTOR, "control": VECTOR})
POPULATION, COHORT, STEPS, RATE = 6, 3, 10, 0.05


@fp.tensorflow.computation(SERVER_STATE, VECTOR, DATA)
def train(server: Any, control: Any, data: Any) -> Any:
    (x, y), weights = data, server["weights"]
    correction = server["control"] - control
    for _ in range(STEPS):
        gradient = tf.reduce_mean(x * (tf.linalg.matvec(x, weights) - y)[:, None], axis=0)
        weights -= RATE * (gradient + correction)
    moved = weights - server["weights"]
    new_control = -moved / (STEPS * RATE) - correction
    # The server's control is a mean over the population, of which the cohort is only a share.
    change = {"weights": moved, "control": (new_control - control) * COHORT / POPULATION}
    return change, new_control


@fp.federated_computation(
    fp.FederatedType(SERVER_STATE, fp.SERVER),
    fp.FederatedType(VECTOR, fp.CLIENTS),
    fp.FederatedType(DATA, fp.CLIENTS),
)
def run_round(server: fp.Value, controls: fp.Value, data: fp.Value) -> Any:
    changes, controls = fp.federated_map(train, (fp.federated_broadcast(server), controls, data))
    return server + fp.federated_mean(changes), controls


def main() -> None:
    random = np.random.default_rng(0)
    # Each client has features of its own scale, and its own idea of the right weights.
    features = random.normal(size=(POPULATION, 20, 2)) * random.uniform(0.5, 2, (POPULATION, 1, 2))
    labels = np.stack([x @ random.normal(0, 3, 2) for x in features])
    optimum = np.linalg.lstsq(features.reshape(-1, 2), labels.ravel())[0]

    server = {"weights": np.zeros(2), "control": np.zeros(2)}
    controls = np.zeros((POPULATION, 2))
    for _ in range(60):
        cohort = random.choice(POPULATION, COHORT, replace=False)
        data = [(features[i], labels[i]) for i in cohort]
        server, controls[cohort] = run_round(server, list(controls[cohort]), data)
    print("Learned", server["weights"], "where the pooled optimum is", optimum)
    assert np.allclose(server["weights"], optimum, atol=0.001)


if __name__ == "__main__":
    main()

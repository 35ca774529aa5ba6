"""A fifth of the clients lie about their labels. The mean follows them, and a median does not.

The median is a pack of two definitions. fedplug-robust/ has one that also copes with NaN.
"""

import keras
import numpy as np

import fedplug as fp
from fedplug.extend import Pack

TRUTH = np.array([[2.0], [-1.0], [0.5]], np.float32)

pack = Pack("example.median", api=1)


@pack.kernel("T* -> T", T="floating")
def middle(xp, rows):
    ordered, count = xp.sort(rows, axis=0), rows.shape[0]
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2


@pack.intrinsic("{T}@CLIENTS -> T@SERVER", T="floating")
def federated_median(value):
    return fp.federated_map(middle, fp.federated_collect(value))


def error_after_training(aggregator, clients):
    layer = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    model = fp.learning.models.from_keras_model(
        keras.Sequential([keras.Input([3]), layer]),
        keras.losses.MeanSquaredError(),
        input_spec=(fp.TensorType(np.float32, [None, 3]), fp.TensorType(np.float32, [None, 1])),
    )
    process = fp.learning.algorithms.build_weighted_fed_avg(
        model, fp.learning.optimizers.build_sgdm(0.2), model_aggregator=aggregator
    )
    state = process.initialize()
    for _ in range(25):
        state = process.next(state, clients).state
    [kernel] = process.get_model_weights(state).trainable
    return np.linalg.norm(kernel - TRUTH)


def main():
    features = np.random.default_rng(0).normal(size=(10, 32, 3)).astype(np.float32)
    clients = [[(x, x @ TRUTH * (-10 if number < 2 else 1))] for number, x in enumerate(features)]

    with fp.testing.plugins(pack):
        mean = error_after_training(fp.aggregators.MeanFactory(), clients)
        median = error_after_training(federated_median, clients)

    print(f"Distance from the true weights: {mean:.3f} by the mean, {median:.3f} by the median")
    assert median < 0.01 < 1 < mean


if __name__ == "__main__":
    main()

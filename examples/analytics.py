"""Federated analytics: a histogram and a variance of readings that stay with the clients."""

import numpy as np
import tensorflow as tf

import fedplug as fp

LOW, HIGH, BINS = 0.0, 40.0, 8
READINGS = fp.TensorType(np.float64, [None])


@fp.tensorflow.computation(READINGS)
def summarise(readings):
    counts = tf.histogram_fixed_width(readings, np.array([LOW, HIGH]), BINS)
    return counts, tf.reduce_sum(readings), tf.cast(tf.size(readings), tf.float64)


@fp.tensorflow.computation(READINGS, np.float64)
def squared_error(readings, mean):
    return tf.reduce_sum(tf.square(readings - mean))


@fp.federated_computation(fp.FederatedType(READINGS, fp.CLIENTS))
def describe(readings):
    histogram, total, size = fp.federated_sum(fp.federated_map(summarise, readings))
    mean = total / size
    # A second pass keeps its precision where the mean of the squares would lose it.
    errors = fp.federated_map(squared_error, (readings, fp.federated_broadcast(mean)))
    return {"histogram": histogram, "mean": mean, "variance": fp.federated_sum(errors) / size}


def main():
    random = np.random.default_rng(0)
    clients = [random.uniform(centre - 8, centre + 8, 3 * centre) for centre in range(10, 30)]
    found = describe(clients)
    print(found)

    pooled = np.concatenate(clients)
    np.testing.assert_array_equal(found["histogram"], np.histogram(pooled, BINS, (LOW, HIGH))[0])
    np.testing.assert_allclose([found["mean"], found["variance"]], [pooled.mean(), pooled.var()])


if __name__ == "__main__":
    main()

"""Tests a model on examples that the server holds."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from fedplug_learning.data.examples import Examples
from fedplug_learning.models.functional import FunctionalModel, Weights

# A batch's activations stay in the cache, and the cores each take a batch at a time.
_BATCH_SIZE = 1000
# Every batch is a piece of one graph, which must not take long to build.
_MOST_BATCHES = 32


def central_test(
    model: FunctionalModel, examples: Examples
) -> Callable[[Weights], tuple[float, float]]:
    """Returns a function from weights to their mean loss and their accuracy on `examples`."""
    size = max(_BATCH_SIZE, -(-len(examples) // _MOST_BATCHES))
    # Copied into TensorFlow once. As arguments, unlike constants, they stay out of the graph.
    batches = tf.nest.map_structure(tf.constant, examples.batches(size))

    def totals(weights: Sequence[tf.Tensor], batches: Sequence[tf.Tensor]) -> tf.Tensor:
        losses, hits = [], []
        for features, labels in batches:
            logits = model.predict(weights, features)
            losses.append(tf.reduce_sum(tf.cast(model.loss(labels, logits), tf.float64)))
            hits.append(tf.math.count_nonzero(tf.argmax(logits, 1, tf.int32) == labels))
        return tf.add_n(losses), tf.add_n(hits)

    traced = tf.function(totals, autograph=False)

    def test(weights: Weights) -> tuple[float, float]:
        loss, hits = traced(tuple(map(tf.constant, weights)), batches)
        return float(loss) / len(examples), int(hits) / len(examples)

    return test

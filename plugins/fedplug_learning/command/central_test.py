"""Tests a model on examples that the server holds."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from fedplug_learning.data.examples import Examples
from fedplug_learning.models import FunctionalModel, ModelWeights
from fedplug_learning.simulation.datasets.arrays import count, in_batches

# A batch's activations stay in the cache, and the cores each take a batch at a time.
_BATCH_SIZE = 1000
# Every batch is a piece of one graph, which must not take long to build.
_MOST_BATCHES = 32
# Batches that run at once each hold their activations, which for convolutions are large.
_MOST_AT_ONCE = 4


def central_test(
    model: FunctionalModel, examples: Examples, threshold: float
) -> Callable[[ModelWeights], tuple[float, float]]:
    """Returns a function from weights to their mean loss and their accuracy on `examples`.

    A model with one output predicts the class 1 above `threshold`.
    """
    total = count(examples)
    size = max(_BATCH_SIZE, -(-total // _MOST_BATCHES))
    # Copied into TensorFlow once. As arguments, unlike constants, they stay out of the graph.
    batches = tf.nest.map_structure(tf.constant, in_batches(examples, size))

    def totals(weights: ModelWeights, batches: Sequence[tf.Tensor]) -> tf.Tensor:
        losses: list[tf.Tensor] = []
        hits = []
        for features, labels in batches:
            with tf.control_dependencies(losses[-_MOST_AT_ONCE : 1 - _MOST_AT_ONCE]):
                scores = model.predict_on_batch(weights, features, training=False)
            losses.append(tf.cast(model.loss(scores, labels), tf.float64) * labels.shape[0])
            binary = scores.shape[1] == 1
            chosen = scores[:, 0] > threshold if binary else tf.argmax(scores, 1)
            hits.append(tf.math.count_nonzero(tf.cast(chosen, tf.int32) == labels))
        return tf.add_n(losses), tf.add_n(hits)

    traced = tf.function(totals, autograph=False)

    def test(weights: ModelWeights) -> tuple[float, float]:
        loss, hits = traced(tf.nest.map_structure(tf.constant, weights), batches)
        return float(loss) / total, int(hits) / total

    return test

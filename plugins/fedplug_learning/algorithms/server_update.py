"""How the server moves the model by the clients' aggregated update."""

from typing import Any

import tensorflow as tf

from fedplug_learning.algorithms.client_updates import all_finite, as_floating
from fedplug_learning.algorithms.passes import Pass
from fedplug_learning.models import ModelWeights
from fedplug_learning.optimizers import Optimizer


def apply_update(
    model_pass: Pass, optimizer: Optimizer, state: Any, weights: ModelWeights, update: Any
) -> tuple[Any, ModelWeights, dict[str, Any]]:
    """Returns the optimizer's state, the weights and the measurements.

    If the step would make any of them not finite, it is not taken. Statistics bypass the
    optimizer, whose momentum could make a variance negative.
    """
    update, count = list(update), len(tf.nest.flatten(weights.trainable))
    gradients = tf.nest.pack_sequence_as(weights.trainable, update[:count])
    new_state, trainable = optimizer.next(state, weights.trainable, gradients)
    trainable = model_pass.model.constrain(trainable)
    others = tf.nest.flatten(weights.non_trainable)
    statistics = {
        position: model_pass.model.constrain_statistic(position, _lowered(others[position], fall))
        for position, fall in zip(model_pass.statistics, update[count:], strict=True)
    }
    finite = all_finite(tf.nest.flatten((new_state, trainable, statistics)))
    old = state, weights.trainable, {position: others[position] for position in statistics}
    state, trainable, statistics = tf.nest.map_structure(
        lambda new, old: tf.where(finite, new, old), (new_state, trainable, statistics), old
    )
    others = [statistics.get(position, frozen) for position, frozen in enumerate(others)]
    weights = ModelWeights(trainable, tf.nest.pack_sequence_as(weights.non_trainable, others))
    return state, weights, {"update_non_finite": tf.cast(~finite, tf.int32)}


def _lowered(statistic: Any, fall: Any) -> Any:
    if statistic.dtype.is_floating:
        return statistic - fall
    return tf.cast(tf.round(as_floating(statistic) - fall), statistic.dtype)

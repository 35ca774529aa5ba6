"""What a client sends the server in a round of training."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import tensorflow as tf

import fedplug as fp
from fedplug_learning.algorithms.passes import Pass, Progress, over_batches
from fedplug_learning.optimizers import Optimizer


class ClientResult(NamedTuple):
    """A client that is left out has zeros everywhere but in `left_out`."""

    # A gradient for each trainable weight, then how far each statistic fell.
    update: Any
    weight: Any
    tally: Any
    left_out: Any


@attrs.frozen(eq=False)
class ClientWork:
    """`run` takes the weights paired with what `hparams` gives, and then a client's batches."""

    model_pass: Pass
    hparams: fp.Computation
    run: fp.Computation


def local_training(
    model_pass: Pass, optimizer: Optimizer, by_examples: bool, proximal_strength: float = 0.0
) -> ClientWork:
    """Takes a step for each batch, from a fresh optimizer state. The update is the way back."""
    specs = specs_of(model_pass.model.initial_weights.trainable)

    def start(given: Any) -> Any:
        weights, hparams = given
        state = optimizer.set_hparams(optimizer.initialize(specs), hparams)
        return weights.trainable, state, model_pass.start(weights.non_trainable)

    def step(given: Any, carried: Any, batch: Any) -> Any:
        (initial, others), (trainable, state, progress) = given[0], carried
        gradients, _, progress = _gradients(model_pass, trainable, others, progress, batch)
        if proximal_strength:
            gradients = tf.nest.map_structure(
                lambda g, now, then: g + proximal_strength * (now - then),
                *(gradients, trainable, initial),
            )
        state, trainable = optimizer.next(state, trainable, gradients)
        return model_pass.model.constrain(trainable), state, progress

    def finish(given: Any, carried: Any) -> ClientResult:
        weights, (trainable, _, progress) = given[0], carried
        change = tf.nest.map_structure(tf.subtract, weights.trainable, trainable)
        return _result(model_pass, weights, change, progress, by_examples)

    hparams = fp.tensorflow.computation(lambda: optimizer.get_hparams(optimizer.initialize(specs)))
    return _client_work(model_pass, hparams, start, step, finish)


def mean_gradient(model_pass: Pass) -> ClientWork:
    """Takes no step. The update is the gradient over all of the client's examples."""

    def start(given: Any) -> Any:
        trainable, others = given[0]
        return tf.nest.map_structure(tf.zeros_like, trainable), model_pass.start(others)

    def step(given: Any, carried: Any, batch: Any) -> Any:
        (trainable, others), (sums, progress) = given[0], carried
        gradients, size, progress = _gradients(model_pass, trainable, others, progress, batch)
        sums = tf.nest.map_structure(lambda s, g: s + tf.cast(size, g.dtype) * g, sums, gradients)
        return sums, progress

    def finish(given: Any, carried: Any) -> ClientResult:
        sums, progress = carried
        examples = tf.maximum(progress.tally.totals[1], 1)
        mean = tf.nest.map_structure(lambda s: s / tf.cast(examples, s.dtype), sums)
        return _result(model_pass, given[0], mean, progress, by_examples=True)

    return _client_work(model_pass, fp.federated_computation(lambda: {}), start, step, finish)


def _client_work(model_pass: Pass, hparams: fp.Computation, *fold: Any) -> ClientWork:
    model, (start, step, finish) = model_pass.model, fold
    if not tf.nest.flatten(model.initial_weights.trainable):
        raise ValueError("The model has no trainable weights.")
    given = fp.to_type((model.weights_type, hparams.type_signature.result))
    return ClientWork(
        model_pass, hparams, over_batches(start, step, finish, given, model.batch_type)
    )


def _gradients(
    model_pass: Pass, trainable: Any, others: Any, progress: Progress, batch: Any
) -> tuple[Any, Any, Progress]:
    with tf.GradientTape() as tape:
        tape.watch(trainable)
        objective, size, progress = model_pass.step(trainable, others, progress, batch)
    gradients = tape.gradient(objective, trainable, unconnected_gradients="zero")
    gradients = tf.nest.map_structure(tf.convert_to_tensor, gradients)
    if model_pass.statistics:  # Those of an empty batch are NaN, and so is what they scale.
        gradients = tf.nest.map_structure(
            lambda g: tf.where(size > 0, g, tf.zeros_like(g)), gradients
        )
    return gradients, size, progress


def _result(
    model_pass: Pass, weights: Any, gradients: Any, progress: Progress, by_examples: bool
) -> ClientResult:
    others = tf.nest.flatten(weights.non_trainable)
    pairs = zip(model_pass.statistics, progress.statistics, strict=True)
    falls = [as_floating(others[position]) - as_floating(now) for position, now in pairs]
    update = (*tf.nest.flatten(gradients), *falls)
    totals = progress.tally.totals
    weight = tf.cast(totals[1], tf.float32) if by_examples else tf.constant(1.0)
    # It must stay finite when a mean weighs it, which is done in float32 or wider.
    weighed = [u * tf.cast(weight, u.dtype) if u.dtype.size >= 4 else u for u in update]
    finite = all_finite([*weighed, totals])
    update, weight, tally = tf.nest.map_structure(
        lambda part: tf.where(finite, part, tf.zeros((), part.dtype)),
        (update, weight, progress.tally),
    )
    return ClientResult(update, weight, tally, tf.cast(~finite, tf.float32))


def as_floating(tensor: Any) -> Any:
    """Returns a tensor that can be averaged."""
    return tensor if tensor.dtype.is_floating else tf.cast(tensor, tf.float32)


def all_finite(tensors: Sequence[Any]) -> Any:
    """Returns a scalar that is false if any tensor has a NaN or an infinity."""
    # `t - t` is 0 or NaN. XLA compiles and runs a sum of floats faster than a reduction of flags.
    sums = [tf.cast(tf.reduce_sum(t - t), tf.float32) for t in tensors if t.dtype.is_floating]
    return tf.math.is_finite(tf.add_n(sums))


def specs_of(arrays: Any) -> Any:
    """Returns a `tf.TensorSpec` for each array of a structure."""
    return tf.nest.map_structure(lambda array: tf.TensorSpec(array.shape, array.dtype), arrays)

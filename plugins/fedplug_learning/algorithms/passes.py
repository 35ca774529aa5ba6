"""One client's pass over its batches: what training and evaluation have in common."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

import fedplug as fp
from fedplug_learning.models.base import (
    BatchOutput,
    FunctionalModel,
    features_and_labels,
    mean_of,
    trace_on_batch,
)

# Every dtype of seed holds numbers up to this, with room to count on.
_SEED_LIMIT = 1 << 30


class Tally(NamedTuple):
    """Metrics in the form that is summed over clients."""

    # The loss summed over examples, the examples, and the batches. One tensor is the cheapest.
    totals: Any
    model_metrics: Any


class Progress(NamedTuple):
    """What the forward passes so far have changed."""

    statistics: Any
    seeds: Any
    tally: Tally


def as_model(model_fn: Any) -> FunctionalModel:
    """Returns a model, given it or a function that makes it."""
    model = model_fn() if callable(model_fn) and not hasattr(model_fn, "layers") else model_fn
    if not isinstance(model, FunctionalModel):
        raise TypeError(
            "`model_fn` must be a `FunctionalModel`, or a function that returns one, but got "
            f"{type(model).__name__}. Wrap a Keras model with `learning.models.from_keras_model`."
        )
    return model


class Pass:
    """Runs a model batch by batch. Only the state that the model changes is carried along."""

    def __init__(self, model: FunctionalModel, training: bool) -> None:
        self.model, self._training = model, training
        self._initial_seeds = model.initial_seeds
        count = len(tf.nest.flatten(model.initial_weights.non_trainable))
        changed = self._changed_state()
        # Positions among the non-trainable weights, which the seeds follow.
        self.statistics = [position for position in changed if position < count]
        self._seeds = [position for position in changed if position >= count]

    def _state(self, non_trainable: Any) -> list[Any]:
        arrays = [*tf.nest.flatten(non_trainable), *self._initial_seeds]
        return [tf.convert_to_tensor(array) for array in arrays]

    def _changed_state(self) -> list[int]:
        trainable, others = self.model.initial_weights
        changed: list[int] = []

        def compare(x: Any, y: Any) -> None:
            before = self._state(others)
            weights = tf.nest.map_structure(tf.convert_to_tensor, trainable)
            after = self.model.forward(weights, before, x, self._training).state
            changed[:] = [i for i, tensor in enumerate(before) if after[i] is not tensor]

        if self._initial_seeds or tf.nest.flatten(others):
            trace_on_batch(compare, self.model.batch_type)
        return changed

    def no_batches(self) -> Tally:
        """Returns the tally of no data."""
        return Tally(tf.zeros(3, tf.float64), self.model.initialize_metrics_state())

    def start(self, non_trainable: Any) -> Progress:
        """Draws the client's own seeds. A model that uses none gets no random op."""
        state = self._state(non_trainable)
        seeds = [
            tf.cast(tf.random.uniform(seed.shape, 0, _SEED_LIMIT, tf.int32), seed.dtype)
            for seed in _pick(state, self._seeds)
        ]
        return Progress(_pick(state, self.statistics), tuple(seeds), self.no_batches())

    def step(
        self, trainable: Any, non_trainable: Any, progress: Progress, batch: Any
    ) -> tuple[Any, Any, Progress]:
        """Returns the batch's loss with its penalties, its size, and the new progress."""
        model, state = self.model, self._state(non_trainable)
        carried = [*progress.statistics, *progress.seeds]
        for position, tensor in zip(self.statistics + self._seeds, carried, strict=True):
            state[position] = tensor
        x, y = features_and_labels(batch, model.batch_type)
        predictions, penalties, after = model.forward(trainable, state, x, self._training)
        loss = mean_of(model.loss(predictions, y))
        size = tf.shape(tf.nest.flatten(predictions)[0])[0]
        rows = tf.cast(size, tf.float64)
        # The mean of an empty batch is NaN, and must reach neither the tally nor a statistic.
        summed = tf.math.multiply_no_nan(tf.cast(loss, tf.float64), rows)
        pairs = zip(_pick(after, self.statistics), progress.statistics, strict=True)
        statistics = tuple(tf.where(size > 0, new, old) for new, old in pairs)
        tally = Tally(
            progress.tally.totals + tf.stack([summed, rows, 1.0]),
            model.update_metrics_state(
                progress.tally.model_metrics, y, BatchOutput(loss, predictions, size)
            ),
        )
        objective = sum((tf.cast(tf.reduce_sum(p), loss.dtype) for p in penalties), loss)
        progress = Progress(statistics, _pick(after, self._seeds), tally)
        return objective, size, progress

    def finalize(self, tally: Tally) -> dict[str, Any]:
        """Returns the model's metrics, then the loss and the counts unless it has its own."""
        loss, examples, batches = tf.unstack(tally.totals)
        metrics = dict(self.model.finalize_metrics(tally.model_metrics))
        metrics.setdefault("loss", tf.cast(tf.math.divide_no_nan(loss, examples), tf.float32))
        metrics.setdefault("num_examples", tf.cast(examples, tf.int64))
        metrics.setdefault("num_batches", tf.cast(batches, tf.int64))
        return metrics


def _pick(tensors: Sequence[Any], positions: Sequence[int]) -> tuple[Any, ...]:
    return tuple(tensors[position] for position in positions)


def over_batches(
    start: Callable[[Any], Any],
    step: Callable[[Any, Any, Any], Any],
    finish: Callable[[Any, Any], Any],
    given_type: fp.Type,
    batch_type: fp.Type,
) -> fp.Computation:
    """Returns the fold of three TensorFlow functions, each of which first takes what is given.

    The loop is a `sequence_reduce`, which a strategy can see into and compile.
    """
    first = fp.tensorflow.computation(start, given_type)
    state_type = first.type_signature.result
    each = fp.tensorflow.computation(step, given_type, state_type, batch_type)
    last = fp.tensorflow.computation(finish, given_type, state_type)

    def client_work(given: fp.Value, data: fp.Value) -> Any:
        op = fp.federated_computation(
            lambda s, batch: each(given, s, batch), state_type, batch_type
        )
        return last(given, fp.sequence_reduce(data, first(given), op))

    work: fp.Computation = fp.federated_computation(
        client_work, given_type, fp.SequenceType(batch_type)
    )
    return work

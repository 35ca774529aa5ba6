"""Keras models as functional ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from fedplug import ContextError
from fedplug_learning.models.base import (
    Forward,
    FunctionalModel,
    batch_type_of,
    mean_of,
    trace_on_batch,
)
from fedplug_learning.models.keras_metrics import metrics_functions, named_metrics
from fedplug_learning.models.weights import ModelWeights


def from_keras_model(
    keras_model: keras.Model,
    loss: Any,
    input_spec: Any,
    loss_weights: Sequence[float] | Mapping[str, float] | None = None,
    metrics: Any = None,
) -> FunctionalModel:
    """Returns a model that starts from the weights of `keras_model`, and never changes them.

    `loss` is a Keras loss or, for several outputs, a list or dict of them that `loss_weights`
    matches. What the Keras model was compiled with is not used.
    """
    if not isinstance(keras_model, keras.Model):
        raise TypeError(f"Expected a Keras model, but got {type(keras_model).__name__}.")
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"Keras is using {keras.backend.backend()}. Set KERAS_BACKEND=tensorflow before "
            "it is imported."
        )
    if not tf.executing_eagerly():
        raise ContextError(
            "A Keras model cannot be wrapped in a computation or a `tf.function`. Wrap it outside. "
            "The result has no variables: use its `initial_weights`, `predict_on_batch` and `loss`."
        )
    names = getattr(keras_model, "output_names", ())
    return _KerasModel(keras_model, _total_loss(loss, loss_weights, names), input_spec, metrics)


def functional_model_from_keras(
    keras_model: keras.Model | Callable[[], keras.Model],
    loss_fn: Any,
    input_spec: Any,
    metrics_constructor: Any = None,
) -> FunctionalModel:
    """Like `from_keras_model`, and also takes a function that makes the Keras model."""
    if callable(keras_model) and not isinstance(keras_model, keras.Layer):
        keras_model = keras_model()
    return from_keras_model(keras_model, loss_fn, input_spec, metrics=metrics_constructor)


def _total_loss(loss: Any, weights: Any, names: Sequence[str]) -> Callable[[Any, Any, Any], Any]:
    several = isinstance(loss, list | tuple | Mapping)
    losses = _by_output(loss if several else [loss])
    scales = dict.fromkeys(losses, 1.0) if weights is None else _by_output(weights)
    if scales.keys() != losses.keys():
        raise ValueError(f"`loss_weights` must have one weight for each loss, but is {weights}.")
    if None in losses.values():
        raise TypeError("Expected a Keras loss, but got None.")
    losses = {key: _as_loss(given) for key, given in losses.items()}

    def matched(part: Any, what: str) -> dict[Any, Any]:
        parts = _by_output(part if tf.nest.is_nested(part) else [part])
        # Keras names the outputs of a list after their layers.
        if isinstance(loss, Mapping) and not isinstance(part, Mapping) and len(names) == len(parts):
            parts = dict(zip(names, parts.values(), strict=True))
        if missing := [key for key in losses if key not in parts]:
            raise ValueError(f"`loss` has {missing}, but the {what} are {list(parts)}.")
        return parts

    def total(output: Any, label: Any, sample_weight: Any) -> Any:
        if several and tf.nest.is_nested(output):
            output, label = matched(output, "model's outputs"), matched(label, "labels")
        else:
            output, label = dict.fromkeys(losses, output), dict.fromkeys(losses, label)
        if len(output) != len(losses):
            raise ValueError(f"The model has {len(output)} outputs, for {len(losses)} losses.")
        means = {k: mean_of(fn(label[k], output[k], sample_weight)) for k, fn in losses.items()}
        return tf.add_n([mean if scales[k] == 1 else scales[k] * mean for k, mean in means.items()])

    return total


def _by_output(given: Any) -> dict[Any, Any]:
    return dict(given) if isinstance(given, Mapping) else dict(enumerate(given))


def _as_loss(given: Any) -> keras.Loss:
    loss = keras.losses.get(given)
    return loss if isinstance(loss, keras.Loss) else _FunctionLoss(loss)


class _FunctionLoss(keras.Loss):  # type: ignore[misc]
    """Gives a plain function the masking and the weighting of a Keras loss."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        super().__init__(name="loss")
        self._function = function

    def call(self, y_true: Any, y_pred: Any) -> Any:
        if tf.nest.is_nested(y_pred) or tf.nest.is_nested(y_true):
            raise TypeError(
                "There are several outputs or labels, so `loss` must be a list or a dict with one "
                "for each, or a `keras.Loss` that takes them all."
            )
        return self._function(_widened_to(y_pred, y_true), _widened_to(y_true, y_pred))


def _widened_to(other: Any, tensor: Any) -> Any:
    """A tensor of shape [n] would broadcast against one of shape [n, 1]."""
    lacks_axis = other.shape.rank == tensor.shape.rank + 1 and other.shape[-1] == 1
    return tensor[..., None] if lacks_axis else tensor


class _KerasModel(FunctionalModel):
    def __init__(
        self, model: keras.Model, loss: Callable[..., Any], input_spec: Any, metrics: Any
    ) -> None:
        named = named_metrics(metrics)

        # Layers and metrics may make their variables only when they first see a shape.
        def build(x: Any, y: Any) -> None:
            predictions = model(x, training=False)
            for metric in named.values():
                metric.update_state(y, predictions)

        if named or not model.built:
            trace_on_batch(build, batch_type_of(input_spec))
        weights = {id(weight) for weight in model.weights}
        self._model, self._trainable = model, model.trainable_weights
        self._seeds = [variable for variable in model.variables if id(variable) not in weights]
        self._state = [*model.non_trainable_weights, *self._seeds]
        super().__init__(
            initial_weights=ModelWeights.from_model(model),
            predict_on_batch_fn=self._predictions,
            loss_fn=loss,
            metrics_fns=metrics_functions(named),
            input_spec=input_spec,
        )

    @property
    def initial_seeds(self) -> Sequence[Any]:
        with tf.init_scope():
            return [seed.numpy() for seed in self._seeds]

    def _predictions(self, weights: Any, x: Any, training: bool) -> Any:
        trainable, others = weights
        return self.forward(trainable, [*others, *self.initial_seeds], x, training).predictions

    def constrain(self, trainable: Any) -> Any:
        pairs = zip(self._trainable, trainable, strict=True)
        return [variable.constraint(w) if variable.constraint else w for variable, w in pairs]

    def constrain_statistic(self, position: int, statistic: Any) -> Any:
        is_variance = self._state[position].name == "moving_variance"
        return tf.nn.relu(statistic) if is_variance else statistic

    def forward(self, trainable: Any, state: Sequence[Any], x: Any, training: bool) -> Forward:
        pairs = zip([*self._trainable, *self._state], [*trainable, *state], strict=True)
        with keras.StatelessScope(list(pairs), collect_losses=True) as scope:
            predictions = self._model(x, training=training)
            penalties = self._model.losses
        return Forward(predictions, penalties, [scope.get_current_value(v) for v in self._state])

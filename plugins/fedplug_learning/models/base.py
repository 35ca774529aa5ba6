"""A model as pure functions of its weights, which is the form that a computation can trace."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

import fedplug as fp
from fedplug_learning.models.weights import ModelWeights

MetricsFunctions = tuple[Callable[[], Any], Callable[..., Any], Callable[[Any], Any]]
NO_METRICS: MetricsFunctions = (tuple, lambda state, *_, **__: state, lambda _: {})


class BatchOutput(NamedTuple):
    """What the metrics are told of one batch."""

    loss: Any
    predictions: Any
    num_examples: Any


class Forward(NamedTuple):
    """A forward pass. `state` has the very tensors that were given, where they did not change."""

    predictions: Any
    penalties: Sequence[Any]
    state: Sequence[Any]


class FunctionalModel:
    """A model given by TensorFlow functions that keep no state.

    `initial_weights` is a pair of structures of arrays: trainable, then not.
    `predict_on_batch_fn(weights, x, training)` gives an output, and
    `loss_fn(output, label, sample_weight)` its mean loss. `metrics_fns` start, update and finalize
    a state, which is summed over clients. `input_spec` is a batch's type: `(x, y)`, or a dict with
    those keys.
    """

    def __init__(
        self,
        *,
        initial_weights: Any,
        predict_on_batch_fn: Callable[[Any, Any, bool], Any],
        loss_fn: Callable[[Any, Any, Any], Any],
        metrics_fns: MetricsFunctions = NO_METRICS,
        input_spec: Any,
    ) -> None:
        if not (isinstance(initial_weights, tuple | list) and len(initial_weights) == 2):
            raise TypeError("`initial_weights` must be a pair: (trainable, non_trainable).")
        self.initial_weights = ModelWeights(*initial_weights).convert_variables_to_arrays()
        self.input_spec = input_spec
        self.batch_type = batch_type_of(input_spec)
        self._predict, self._loss = predict_on_batch_fn, loss_fn
        self._start_metrics, self._update_metrics, self._finalize_metrics = metrics_fns

    @property
    def weights_type(self) -> fp.Type:
        """The type of a `ModelWeights` of this model."""
        return fp.values.infer_type(self.initial_weights)

    @property
    def initial_seeds(self) -> Sequence[Any]:
        """The state of the model's random layers, which belongs to one client for one round."""
        return ()

    def predict_on_batch(self, model_weights: Any, x: Any, training: bool = True) -> Any:
        """Returns the model's output."""
        return self._predict(model_weights, x, training)

    def forward(self, trainable: Any, state: Sequence[Any], x: Any, training: bool) -> Forward:
        """Runs the model. `state` is the flat non-trainable weights, and then the seeds."""
        others = tf.nest.pack_sequence_as(self.initial_weights.non_trainable, list(state))
        predictions = self.predict_on_batch(ModelWeights(trainable, others), x, training)
        return Forward(predictions, (), state)

    def constrain_statistic(self, position: int, statistic: Any) -> Any:
        """Returns a non-trainable weight moved into its range, which noise may have left."""
        return statistic

    def constrain(self, trainable: Any) -> Any:
        """Returns the weights moved to the nearest that the model allows, after a step."""
        return trainable

    def loss(self, output: Any, label: Any, sample_weight: Any = None) -> Any:
        """Returns the mean loss over a batch."""
        return self._loss(output, label, sample_weight)

    def initialize_metrics_state(self) -> Any:
        """Returns the metrics' state before any batch."""
        return self._start_metrics()

    def update_metrics_state(
        self, state: Any, labels: Any, batch_output: BatchOutput, sample_weight: Any = None
    ) -> Any:
        """Returns the metrics' state after one more batch."""
        return self._update_metrics(state, labels, batch_output, sample_weight)

    def finalize_metrics(self, state: Any) -> Any:
        """Returns each metric's value, by name."""
        return self._finalize_metrics(state)


def batch_type_of(input_spec: Any) -> fp.Type:
    """Returns the type of a batch, which must be features and labels."""
    spec = fp.to_type(input_spec)
    if isinstance(spec, fp.StructType) and len(spec) == 2:
        container = spec.python_container
        by_name = isinstance(container, type) and issubclass(container, Mapping)
        if not by_name or set(spec.names) == {"x", "y"}:
            return spec
    raise ValueError(
        f"`input_spec` must describe one batch, as a pair (x, y) or a dict with the keys 'x' and "
        f"'y', but it is {spec}. For a dataset, give its `element_spec`."
    )


def features_and_labels(batch: Any, batch_type: fp.Type) -> tuple[Any, Any]:
    """Takes a batch apart."""
    assert isinstance(batch_type, fp.StructType)
    names, (first, second) = batch_type.names, fp.structure.from_container(batch)
    return (second, first) if tuple(names) == ("y", "x") else (first, second)


def mean_of(losses: Any) -> Any:
    """Returns the mean. A scalar gains no op, nor does its gradient: each would be compiled."""
    losses = tf.convert_to_tensor(losses)
    return losses if losses.shape.rank == 0 else tf.reduce_mean(losses)


def trace_on_batch(function: Callable[[Any, Any], None], batch_type: fp.Type) -> None:
    """Calls `function` on symbolic features and labels, for what it finds out or builds."""
    specs = []

    def note_specs(batch: Any) -> tuple[()]:
        parts = features_and_labels(batch, batch_type)
        specs.extend(tf.nest.map_structure(tf.type_spec_from_value, parts))
        return ()

    fp.tensorflow.computation(note_specs, batch_type)
    # Variables that a `tf.function` makes outlive it, unlike those of a computation.
    tf.function(function, autograph=False).get_concrete_function(*specs)

"""Keras metrics as functions of their state."""

from collections.abc import Mapping
from typing import Any

import keras

from fedplug_learning.models.base import BatchOutput, MetricsFunctions


def named_metrics(given: Any) -> dict[str, keras.Metric]:
    """Returns metrics by name, from metrics, constructors or names, alone or in a list or dict."""
    made = () if given is None else _constructed(given)
    if isinstance(made, Mapping):
        return {name: _checked(metric) for name, metric in made.items()}
    metrics = [_checked(m) for m in (made if isinstance(made, list | tuple) else [made])]
    names = [metric.name for metric in metrics]
    if len(set(names)) < len(names):
        raise ValueError(f"The metrics are called {names}. Give each a `name` of its own.")
    return dict(zip(names, metrics, strict=True))


def _constructed(given: Any) -> Any:
    return given() if callable(given) and not isinstance(given, keras.Metric) else given


def _checked(given: Any) -> keras.Metric:
    if isinstance(given, str):
        return _called(given)
    if not isinstance(metric := _constructed(given), keras.Metric):
        raise TypeError(
            "Expected a Keras metric, such as `keras.metrics.SparseCategoricalAccuracy()`, "
            f"or its name, but got {metric!r}."
        )
    return metric


def _called(name: str) -> keras.Metric:
    """Reads a name as `keras.Model.compile` does."""
    found = _accuracy if name.lower() in ("acc", "accuracy") else keras.metrics.get(name)
    metric = found if isinstance(found, keras.Metric) else keras.metrics.MeanMetricWrapper(found)
    metric.name = name
    return metric


def _accuracy(labels: Any, predictions: Any) -> Any:
    if len(predictions.shape) == 1 or predictions.shape[-1] == 1:
        return keras.metrics.binary_accuracy(labels, predictions)
    if len(labels.shape) < len(predictions.shape) or labels.shape[-1] == 1:
        return keras.metrics.sparse_categorical_accuracy(labels, predictions)
    return keras.metrics.categorical_accuracy(labels, predictions)


def metrics_functions(metrics: Mapping[str, keras.Metric]) -> MetricsFunctions:
    """Returns the functions that start, update and finalize the state of all `metrics`."""

    def start() -> Any:
        return {name: metric.stateless_reset_state() for name, metric in metrics.items()}

    def update(state: Any, labels: Any, output: BatchOutput, sample_weight: Any) -> Any:
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return {
            name: metric.stateless_update_state(state[name], labels, output.predictions, **options)
            for name, metric in metrics.items()
        }

    def finalize(state: Any) -> Any:
        return {name: metric.stateless_result(state[name]) for name, metric in metrics.items()}

    return start, update, finalize

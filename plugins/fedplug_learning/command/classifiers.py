"""The Keras model of a run, compiled with its loss, so that whoever loads it can `evaluate` it."""

import math
import warnings
from pathlib import Path

import keras
import numpy as np

from fedplug_learning.command.options import Options
from fedplug_learning.data.examples import Population

_PROBES = 8
_LONGEST_REASON = 200
_PASSING_ON = (
    keras.layers.Dropout | keras.layers.Flatten | keras.layers.Identity | keras.layers.Reshape
)


def classifier(options: Options, population: Population) -> keras.Model:
    """Returns the model in the user's file, or a new dense one."""
    if options.model:
        model = _loaded(options.model)
        loss = _fitting_loss(model, f"--model {options.model}", population)
    else:
        model = _dense(options, population)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, dtype="float32")
    model.compile(optimizer="sgd", loss=loss, metrics=["accuracy"])
    return model


def _dense(options: Options, population: Population) -> keras.Model:
    random = options.random("model")

    def dense(name: str, units: int, activation: str | None) -> keras.Layer:
        initializer = keras.initializers.GlorotUniform(seed=int(random.integers(1 << 30)))
        return keras.layers.Dense(
            units, activation, kernel_initializer=initializer, dtype="float32", name=name
        )

    # A private model must not hold the data's exact means.
    scaled = population.feature_names and options.dp_noise is None
    layers = [
        keras.Input((population.width,), dtype="float32", name="features"),
        *([_standardizer(population)] if scaled else []),
        *(dense(f"hidden_{depth}", units, "relu") for depth, units in enumerate(options.hidden, 1)),
        dense("logits", population.classes, None),
    ]
    return keras.Sequential(layers, name="classifier")


def _standardizer(population: Population) -> keras.Layer:
    """A table's columns come in any units, and SGD has one rate for all of them."""
    features = np.concatenate([features for features, _ in population.shares])
    mean, deviation = features.mean(0, np.float64), features.std(0, np.float64)
    scale = 1 / np.where(np.ptp(features, 0) > np.finfo(np.float32).tiny, deviation, 1)
    offset = -mean * scale
    return keras.layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32", name="standard")


def _loaded(path: Path) -> keras.Model:
    try:
        with warnings.catch_warnings(action="ignore"):
            return keras.saving.load_model(path.absolute(), compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever a layer's constructor raises.
        # Keras's own advice is to turn the safe mode off, which this command never does.
        unsafe = "safe_mode" in str(error)
        raise ValueError(
            f"Cannot load --model {path}: "
            + ("it holds code, as a Lambda layer does." if unsafe else _reason(error))
            + " A model must be made of Keras's own layers alone."
        ) from error


def _fitting_loss(model: keras.Model, name: str, population: Population) -> keras.Loss:
    try:
        (_, *shape), (_, outputs) = model.input_shape, model.output_shape
        fits = math.prod(shape) == population.width and isinstance(outputs, int)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f"{name} must have one input of a fixed shape, and one output with a score for each "
            "class. Start it with a `keras.Input`."
        ) from None
    if not fits:
        raise ValueError(
            f"{name} takes examples of the shape {tuple(shape)}, "
            f"but those of the data have {population.width} values."
        )
    if max(outputs, 2) < population.classes:
        raise ValueError(
            f"{name} has {outputs} outputs, but the data has {population.classes} classes."
        )
    last = model
    while getattr(last, "layers", None):
        scoring = [layer for layer in last.layers if not isinstance(layer, _PASSING_ON)]
        last = scoring[-1] if scoring else None
    logits = getattr(last, "activation", None) is not keras.activations.sigmoid
    if outputs == 1:
        return keras.losses.BinaryCrossentropy(from_logits=logits, dtype="float32")
    scores = np.asarray(model(population.test[0][:_PROBES].reshape(-1, *shape)), np.float64)
    if (scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=1e-2):
        logits = False
    return keras.losses.SparseCategoricalCrossentropy(from_logits=logits, dtype="float32")


def _reason(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}..."

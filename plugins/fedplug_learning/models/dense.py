"""A classifier made of dense layers."""

from collections.abc import Sequence

import keras
import numpy as np


def dense_classifier(
    width: int, hidden: Sequence[int], classes: int, random: np.random.Generator
) -> keras.Model:
    """Returns a compiled model from rows of `width` features, through ReLU layers, to logits."""

    def dense(name: str, units: int, activation: str | None) -> keras.Layer:
        initializer = keras.initializers.GlorotUniform(seed=int(random.integers(1 << 30)))
        return keras.layers.Dense(
            units, activation, kernel_initializer=initializer, dtype="float32", name=name
        )

    layers = [
        keras.Input((width,), dtype="float32", name="features"),
        *(dense(f"hidden_{depth}", units, "relu") for depth, units in enumerate(hidden, 1)),
        dense("logits", classes, None),
    ]
    model = keras.Sequential(layers, name="classifier")
    # The saved model keeps its loss, so whoever loads it can call `evaluate` at once.
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, dtype="float32")
    model.compile(optimizer="sgd", loss=loss, metrics=["accuracy"])
    return model

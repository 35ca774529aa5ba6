"""The workloads' models in Keras: version 2 for TFF, and version 3 for fedplug."""

import keras
from architectures import EPSILON, Architecture, Plain, Recurrent, Residual
from keras import layers


def build(model: Architecture) -> keras.Model:
    dtype = "int32" if isinstance(model, Recurrent) else "float32"
    x = inputs = keras.Input(model.input_shape, dtype=dtype)
    match model:
        case Plain():
            for filters in model.conv:
                x = layers.MaxPool2D()(layers.Conv2D(filters, 3, activation="relu")(x))
            x = layers.Flatten()(x)
            for units in model.hidden:
                x = layers.Dense(units, "relu")(x)
            x = layers.Dense(10)(x)
        case Recurrent():
            x = layers.Embedding(model.vocabulary, model.embedding)(x)
            x = layers.LSTM(model.units, return_sequences=True)(x)
            x = layers.Dense(model.vocabulary)(x)
        case Residual():
            x = layers.Dense(model.width)(x)
            for _ in range(model.blocks):
                inner = layers.LayerNormalization(epsilon=EPSILON)(x)
                inner = layers.Dense(model.inner, "gelu")(inner)
                x = layers.Add()([x, layers.Dense(model.width)(inner)])
            x = layers.Dense(10)(layers.LayerNormalization(epsilon=EPSILON)(x))
    return keras.Model(inputs, x)

"""One round of FedAvg, in NumPy alone, in the core language and through `learning`."""

import jax
import keras
import numpy as np
import tensorflow as tf
from sizes import CLASSES, FEATURES, RATE, Size

import fedplug as fp

BATCH_TYPE = fp.to_type(((np.float32, [None, FEATURES]), (np.int32, [None])))
DATA_TYPE = fp.SequenceType(BATCH_TYPE)


def activations(model, x, relu):
    """Returns each layer's input, and then the logits."""
    layers = [x]
    for kernel, bias in zip(model[:-2:2], model[1:-2:2], strict=True):
        layers.append(relu(layers[-1] @ kernel + bias))
    return [*layers, layers[-1] @ model[-2] + model[-1]]


def numpy_relu(x):
    return np.maximum(x, 0)


def numpy_step(model, batch):
    *inputs, logits = activations(model, batch[0], numpy_relu)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    error = odds / odds.sum(1, keepdims=True) - np.eye(CLASSES, dtype=np.float32)[batch[1]]
    error, moved = error * (RATE / len(error)), []
    for layer, x in reversed(list(enumerate(inputs))):
        kernel, bias = model[2 * layer : 2 * layer + 2]
        moved[:0] = kernel - x.T @ error, bias - error.sum(0)
        if layer:
            error = error @ kernel.T * (x > 0)
    return tuple(moved)


def tensorflow_step(model, batch):
    with tf.GradientTape() as tape:
        tape.watch(model)
        logits = activations(model, batch[0], tf.nn.relu)[-1]
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(batch[1], logits))
    return tuple(w - RATE * g for w, g in zip(model, tape.gradient(loss, model), strict=True))


def jax_step(model, batch):
    def loss(model):
        scores = jax.nn.log_softmax(activations(model, batch[0], jax.nn.relu)[-1])
        return -(scores * jax.nn.one_hot(batch[1], CLASSES)).sum(1).mean()

    return jax.tree.map(lambda w, g: w - RATE * g, model, jax.grad(loss)(model))


def averaged(train, model_type: fp.Type) -> fp.Computation:
    """Returns the round in which each client calls `train` on the model and its data."""
    return fp.federated_computation(
        lambda model, data: fp.federated_mean(
            fp.federated_map(train, (fp.federated_broadcast(model), data))
        ),
        fp.FederatedType(model_type, fp.SERVER),
        fp.FederatedType(DATA_TYPE, fp.CLIENTS),
    )


def core_round(size: Size, backend=fp.tensorflow, step=tensorflow_step) -> fp.Computation:
    model_type = fp.values.infer_type(size.weights)
    each = backend.computation(step, model_type, BATCH_TYPE)
    train = fp.federated_computation(
        lambda model, data: fp.sequence_reduce(data, model, each), model_type, DATA_TYPE
    )
    return averaged(train, model_type)


def keras_model(size: Size, *before, metrics=None):
    """Returns the size's network for `learning`, with other layers ahead of the last."""
    hidden = [keras.layers.Dense(units, "relu") for units in size.hidden]
    layers = [keras.Input((FEATURES,)), *hidden, *before, keras.layers.Dense(CLASSES)]
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return fp.learning.models.from_keras_model(
        keras.Sequential(layers), loss, BATCH_TYPE, metrics=metrics
    )

"""The workloads' models in plain TensorFlow."""

import tensorflow as tf
from architectures import EPSILON, Architecture, Plain, Recurrent, Residual

Weights = list[tf.Tensor]


def descend(
    model: Architecture, rate: float, weights: Weights, x: tf.Tensor, y: tf.Tensor
) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
    """Returns the weights after a step of SGD on a batch, and the batch's size."""
    with tf.GradientTape() as tape:
        tape.watch(weights)
        logits = _LOGITS[type(model)](model, weights, x)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    gradients = map(tf.convert_to_tensor, tape.gradient(loss, weights))
    moved = tuple(w - rate * g for w, g in zip(weights, gradients, strict=True))
    return moved, tf.cast(tf.shape(y)[0], tf.float32)


def _plain(model: Plain, weights: Weights, x: tf.Tensor) -> tf.Tensor:
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        if kernel.shape.rank == 4:
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "VALID"), bias))
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        else:
            x = tf.nn.relu(tf.reshape(x, (-1, kernel.shape[0])) @ kernel + bias)
    return tf.reshape(x, (-1, weights[-2].shape[0])) @ weights[-2] + weights[-1]


def _recurrent(model: Recurrent, weights: Weights, x: tf.Tensor) -> tf.Tensor:
    table, kernel, recurrent, bias, *head = weights

    def advance(state, inputs):
        output, cell = state
        i, f, c, o = tf.split(inputs + output @ recurrent, 4, axis=1)
        cell = tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(c)
        return tf.sigmoid(o) * tf.tanh(cell), cell

    zeros = tf.zeros((tf.shape(x)[0], model.units))
    inputs = tf.gather(table, tf.transpose(x)) @ kernel + bias
    outputs, _ = tf.scan(advance, inputs, (zeros, zeros))
    return tf.transpose(outputs, (1, 0, 2)) @ head[0] + head[1]


def _residual(model: Residual, weights: Weights, x: tf.Tensor) -> tf.Tensor:
    first, blocks, last = model.split(weights)
    x = x @ first[0] + first[1]
    for scale, shift, up, up_bias, down, down_bias in blocks:
        x += tf.nn.gelu(_normalize(x, scale, shift) @ up + up_bias) @ down + down_bias
    return _normalize(x, *last[:2]) @ last[2] + last[3]


def _normalize(x: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + EPSILON) * scale + shift


_LOGITS = {Plain: _plain, Recurrent: _recurrent, Residual: _residual}

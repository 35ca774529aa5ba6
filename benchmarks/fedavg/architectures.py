"""The workloads' models: their sizes, their initial weights, and their logits in NumPy.

Weights are in Keras's order and layout. Every system's trained weights are scored with
these `logits`, so a port that computes something else shows in its loss.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

Weights = list[np.ndarray]

EPSILON = 1e-3  # Of layer normalization.


@dataclasses.dataclass(frozen=True)
class Plain:
    """Classifies images with a stack of layers.

    It has a 3x3 valid convolution, ReLU and 2x2 max pool for each entry of `conv`,
    a dense ReLU layer for each entry of `hidden`, then 10 logits.
    """

    conv: tuple[int, ...]
    hidden: tuple[int, ...]

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (28, 28, 1) if self.conv else (784,)

    def weights(self, rng: np.random.Generator) -> Weights:
        weights, side, width = [], 28, 1
        for filters in self.conv:
            weights += _layer(rng, 3, 3, width, filters)
            side, width = (side - 2) // 2, filters
        width *= side * side
        for units in (*self.hidden, 10):
            weights += _layer(rng, width, units)
            width = units
        return weights

    def logits(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            if kernel.ndim == 4:
                patches = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
                x = np.einsum("nhwcij,ijco->nhwo", patches, kernel, optimize=True)
                n, side = len(x), x.shape[1] // 2
                x = x[:, : 2 * side, : 2 * side].reshape(n, side, 2, side, 2, -1)
                x = x.max((2, 4))
            else:
                x = x.reshape(len(x), -1) @ kernel
            x = np.maximum(x + bias, 0)
        return x.reshape(len(x), -1) @ weights[-2] + weights[-1]


@dataclasses.dataclass(frozen=True)
class Recurrent:
    """Predicts each next token with an embedding, an LSTM and a dense layer."""

    vocabulary: int
    embedding: int
    units: int
    length: int

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (self.length,)

    def weights(self, rng: np.random.Generator) -> Weights:
        table = rng.normal(size=(self.vocabulary, self.embedding))
        kernel, _ = _layer(rng, self.embedding, 4 * self.units)
        recurrent, bias = _layer(rng, self.units, 4 * self.units)
        bias[self.units : 2 * self.units] = 1  # The forget gate starts open.
        return [table, kernel, recurrent, bias, *_layer(rng, self.units, self.vocabulary)]

    def logits(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        table, kernel, recurrent, bias, *head = weights
        output = cell = np.zeros((len(x), self.units), np.float32)
        outputs = []
        for tokens in x.T:
            i, f, c, o = np.split(table[tokens] @ kernel + output @ recurrent + bias, 4, axis=1)
            cell = _sigmoid(f) * cell + _sigmoid(i) * np.tanh(c)
            output = _sigmoid(o) * np.tanh(cell)
            outputs.append(output)
        return np.stack(outputs, 1) @ head[0] + head[1]


@dataclasses.dataclass(frozen=True)
class Residual:
    """Classifies images with a transformer's feed-forward blocks.

    A dense layer leads to `width` units. Each block adds to them the result of layer
    normalization, a dense GELU layer of `inner` units and a dense layer. Then come layer
    normalization and 10 logits.
    """

    width: int
    inner: int
    blocks: int

    input_shape = (784,)

    def weights(self, rng: np.random.Generator) -> Weights:
        norm = [np.ones(self.width), np.zeros(self.width)]
        weights = _layer(rng, 784, self.width)
        for _ in range(self.blocks):
            weights += norm + _layer(rng, self.width, self.inner)
            weights += _layer(rng, self.inner, self.width)
        return weights + norm + _layer(rng, self.width, 10)

    def split(self, weights: Sequence) -> tuple[Sequence, list[Sequence], Sequence]:
        """Groups weights into the first layer's two, each block's six, and the last four."""
        blocks = [weights[2 + 6 * i : 8 + 6 * i] for i in range(self.blocks)]
        return weights[:2], blocks, weights[-4:]

    def logits(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        first, blocks, last = self.split(weights)
        x = x @ first[0] + first[1]
        for scale, shift, up, up_bias, down, down_bias in blocks:
            x = x + _gelu(_normalize(x, scale, shift) @ up + up_bias) @ down + down_bias
        return _normalize(x, *last[:2]) @ last[2] + last[3]


Architecture = Plain | Recurrent | Residual


def _layer(rng: np.random.Generator, *shape: int) -> Weights:
    return [rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape), np.zeros(shape[-1])]


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


def _gelu(x: np.ndarray) -> np.ndarray:
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def _normalize(x: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    deviation = np.sqrt(x.var(1, keepdims=True) + EPSILON)
    return (x - x.mean(1, keepdims=True)) / deviation * scale + shift

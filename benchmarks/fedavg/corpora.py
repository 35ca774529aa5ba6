"""The examples that the workloads train and test on."""

import gzip
import os
import pathlib

import numpy as np
from architectures import Architecture, Recurrent

Examples = tuple[np.ndarray, np.ndarray]


def load(model: Architecture, split: str) -> Examples:
    """Returns the inputs and labels of the "train" or "test" split that suits a model."""
    if isinstance(model, Recurrent):
        return _tokens(model, split)
    x, y = _images(split)
    return x.reshape(-1, *model.input_shape), y


def _images(split: str) -> Examples:
    """Reads Fashion-MNIST from the folder of its four IDX files."""
    folder = pathlib.Path(os.environ["FASHION_MNIST"])
    prefix = {"train": "train", "test": "t10k"}[split]
    images = gzip.decompress((folder / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    x = np.frombuffer(images, np.uint8, offset=16).astype(np.float32) / 255
    return x, np.frombuffer(labels, np.uint8, offset=8).astype(np.int32)


def _tokens(model: Recurrent, split: str) -> Examples:
    """Draws lines from one Markov chain. Each token has eight successors, some of them common."""
    frequency = 1 / np.arange(1, model.vocabulary + 1)
    successors = np.random.default_rng(2).choice(
        model.vocabulary, (model.vocabulary, 8), p=frequency / frequency.sum()
    )
    seed, count = {"train": (3, 28_000), "test": (4, 500)}[split]
    rng = np.random.default_rng(seed)
    lines = np.empty((count, model.length + 1), np.int32)
    lines[:, 0] = rng.integers(model.vocabulary, size=count)
    for i in range(model.length):
        lines[:, i + 1] = successors[lines[:, i], np.minimum(rng.geometric(0.5, count), 8) - 1]
    return lines[:, :-1].copy(), lines[:, 1:].copy()

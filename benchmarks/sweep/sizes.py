"""The sizes at which the cases run, and their made-up data."""

import dataclasses
import functools
import itertools

import numpy as np

SIDE, CLASSES, BATCH, RATE = 28, 10, 10, 0.05
FEATURES = SIDE * SIDE


@dataclasses.dataclass(frozen=True)
class Size:
    """A cohort and a dense network."""

    name: str
    clients: int
    batches: int
    hidden: tuple[int, ...]
    test_examples: int

    def __str__(self) -> str:
        layers = "-".join(map(str, (FEATURES, *self.hidden, CLASSES)))
        return f"`{self.name}`: {self.clients} clients, {self.batches} batches of {BATCH}, {layers}"

    @functools.cached_property
    def examples(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each client's features and labels."""
        random, rows = np.random.default_rng(0), self.batches * BATCH
        x = random.random((self.clients, rows, FEATURES), np.float32) / 10
        return list(zip(x, random.integers(CLASSES, size=x.shape[:2], dtype=np.int32), strict=True))

    @functools.cached_property
    def lists(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        """Each client's batches."""
        return [
            [(x[i : i + BATCH], y[i : i + BATCH]) for i in range(0, len(x), BATCH)]
            for x, y in self.examples
        ]

    @functools.cached_property
    def weights(self) -> tuple[np.ndarray, ...]:
        """Kernel, bias, kernel, bias and so on."""
        random, weights = np.random.default_rng(1), []
        for shape in itertools.pairwise((FEATURES, *self.hidden, CLASSES)):
            weights += [random.normal(0, shape[0] ** -0.5, shape), np.zeros(shape[1])]
        return tuple(weight.astype(np.float32) for weight in weights)

    @functools.cached_property
    def vectors(self) -> list[np.ndarray]:
        """For each client, as many numbers as the network has weights."""
        length = sum(weight.size for weight in self.weights)
        return list(np.random.default_rng(2).random((self.clients, length), np.float32))


SIZES = (
    Size("small", clients=3, batches=2, hidden=(), test_examples=100),
    Size("wide", clients=500, batches=2, hidden=(), test_examples=10_000),
    Size("deep", clients=10, batches=40, hidden=(200, 200), test_examples=10_000),
)

"""Labelled examples, and a population of clients that holds them."""

from typing import TypeAlias

import attrs

from fedplug.values import Array

Batch: TypeAlias = tuple[Array, Array]


@attrs.frozen(eq=False)
class Examples:
    """Rows of float32 features, each with an int32 label."""

    features: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Array) -> "Examples":
        return Examples(self.features[rows], self.labels[rows])

    def batches(self, size: int) -> list[Batch]:
        """Returns views of `size` examples each, in order. The last may be short."""
        return [
            (self.features[start : start + size], self.labels[start : start + size])
            for start in range(0, len(self), size)
        ]


@attrs.frozen(eq=False)
class Population:
    """Each client's training examples, and the examples that the model is tested on."""

    name: str
    clients: list[Examples]
    test: Examples
    classes: int

    @property
    def width(self) -> int:
        """The number of features in an example."""
        return int(self.test.features.shape[1])

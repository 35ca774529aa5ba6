"""Labelled examples, and a population of clients that holds them."""

import hashlib
from collections.abc import Sequence
from typing import TypeAlias

import attrs
import numpy as np

from fedplug.values import Array
from fedplug_learning.simulation.datasets import ClientData

# Rows of float32 features, and an int32 label for each.
Examples: TypeAlias = tuple[Array, Array]

# The model has an output for each number up to the highest label, so a wild one must not pass.
MOST_CLASSES = 1 << 16


@attrs.frozen(eq=False)
class Population:
    """Each client's training examples, and the examples that the model is tested on."""

    name: str
    clients: ClientData
    test: Examples
    classes: int
    # Only a table has these, and it has names for its classes only if they are not 0, 1 and so on.
    feature_names: Sequence[str] = ()
    class_names: Sequence[str] = ()

    @property
    def width(self) -> int:
        """The number of features in an example."""
        return int(self.test[0].shape[1])

    @property
    def shares(self) -> list[Examples]:
        """Each client's examples."""
        return list(map(self.clients.arrays, self.clients.client_ids))

    def digest(self) -> str:
        """Returns what tells these examples, shared out in this way, from any others."""
        digest = hashlib.sha256(repr((self.feature_names, self.class_names)).encode())
        for features, labels in (*self.shares, self.test):
            digest.update(repr(features.shape).encode())
            digest.update(np.ascontiguousarray(features).data)
            digest.update(np.ascontiguousarray(labels).data)
        return digest.hexdigest()

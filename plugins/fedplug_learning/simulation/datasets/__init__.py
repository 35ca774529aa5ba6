"""`fedplug.simulation.datasets`. TensorFlow and the table libraries load only when needed."""

from fedplug_learning.simulation.datasets.client_data import ClientData, TestClientData
from fedplug_learning.simulation.datasets.splits import (
    split_by_label_shards,
    split_dirichlet,
    split_evenly,
)

__all__ = [
    "ClientData",
    "TestClientData",
    "split_by_label_shards",
    "split_dirichlet",
    "split_evenly",
]

"""`fedplug.simulation.datasets`. TensorFlow and the table libraries load only when needed."""

from fedplug_learning.missing import explaining
from fedplug_learning.simulation.datasets.client_data import ClientData, TestClientData
from fedplug_learning.simulation.datasets.splits import (
    split_by_label_shards,
    split_dirichlet,
    split_evenly,
)
from fedplug_learning.simulation.datasets.sqlite import (
    SqlClientData,
    load_and_parse_sql_client_data,
)

__all__ = [
    "ClientData",
    "SqlClientData",
    "TestClientData",
    "load_and_parse_sql_client_data",
    "split_by_label_shards",
    "split_dirichlet",
    "split_evenly",
]
__getattr__ = explaining("simulation.datasets")

"""What the aggregations share: each needs every client's value at the server."""

from collections.abc import Callable
from typing import Any

import fedplug as fp

AGGREGATION = "{T}@CLIENTS -> T@SERVER"
FLOATS = "floating, known shape"


def at_server(summary: Callable[[fp.Value], Any], value: fp.Value) -> fp.Value:
    """Calls `summary` at the server, on the sequence of the clients' values."""
    return fp.federated_map(fp.federated_computation(summary), fp.federated_collect(value))


def count_clients(rows: Any) -> int:
    """Returns the length of the first axis, which must not be 0."""
    if not rows.shape[0]:
        raise ValueError("A robust aggregate is undefined: there are no clients.")
    return int(rows.shape[0])

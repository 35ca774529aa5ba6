"""Loads referenced clients a few at a time, so that a cohort's data is never all in memory."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from fedplug import values
from fedplug.extend import AtClient, check_stop
from fedplug_strategies.compiled.stage import Stage

_WINDOW_BYTES = 1 << 26
_WINDOW_CLIENTS = 1 << 12


def windows(stage: Stage) -> Iterator[Stage]:
    """Yields the stage over runs of its clients, each with its references loaded."""
    if not stage.deferred or not stage.count:
        yield stage
        return
    load = AtClient(values.resolved, stage.draws)
    rows: list[Any] = []
    size = 0
    for stop, row in enumerate(values.Zipped(stage.columns, stage.count), 1):
        check_stop()
        rows.append(load(stage.first + stop - 1, row))
        size += _bytes(rows[-1])
        if size >= _WINDOW_BYTES or len(rows) == _WINDOW_CLIENTS or stop == stage.count:
            columns = values.as_zipped(rows, len(row)).columns
            window = stage.for_clients(range(stop - len(rows), stop), columns)
            yield attrs.evolve(window, deferred=False)
            rows, size = [], 0


def _bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, values.Zipped):
        value = value.columns
    return sum(map(_bytes, value)) if isinstance(value, tuple | list) else 0

"""Reads a stage's lazy sequences before it is fused.

One may give other elements, or none, at a second read. So whatever runs the stage from then on, the
interpreter too, gets what was read here.
"""

from collections.abc import Sequence, Sized
from typing import Any

import attrs
import numpy as np

from fedplug import SequenceType, StructType, Type, values
from fedplug.extend import AtClient, CannotStageError
from fedplug.types import contains
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import Paths, StageCode, paths_within
from fedplug_strategies.compiled.stage import Stage


def with_sequences_read(stage: Stage, code: StageCode) -> Stage:
    """Returns the stage with no lazy sequence that its code reads.

    If it raises CannotStageError, it has used none up.
    """
    if not contains(code.column_type, SequenceType):
        return stage
    rows = values.Zipped(stage.columns, stage.count)
    clients = np.arange(stage.first, stage.first + stage.count)
    read = _Reader(stage, code).rows(rows, code.column_type, code.read_paths, clients)
    return stage.for_clients(range(stage.count), read.columns)


@attrs.frozen
class _Reader:
    _stage: Stage
    _code: StageCode

    def rows(self, rows: Sequence[Any], spec: Type, paths: Paths, owners: Array) -> Any:
        """`owners` has the client of each row."""
        if not paths or not contains(spec, SequenceType):
            return rows
        if isinstance(spec, StructType):
            columns = enumerate(zip(values.as_zipped(rows, len(spec)).columns, spec, strict=True))
            read = (self.rows(c, part, paths_within(paths, i), owners) for i, (c, part) in columns)
            return values.Zipped(tuple(read), len(rows))
        assert isinstance(spec, SequenceType)
        nested = self._nested(rows, spec.element, owners)
        owners = np.repeat(owners, np.diff(nested.offsets))
        return values.Nested(self.rows(nested.elements, spec.element, {()}, owners), nested.offsets)

    def _nested(self, rows: Sequence[Any], element: Type, owners: Array) -> values.Nested:
        if isinstance(rows, values.Nested) or all(isinstance(row, Sized) for row in rows):
            return values.as_nested(rows)
        whole = not self._code.hands_over_sequences
        drain = getattr(self._backend_of(rows[0]), "drain", None)
        if drain and (drained := drain(rows, element, whole)) is not None:
            return values.as_nested(drained)
        if not whole:
            raise CannotStageError("a payload takes a lazy sequence, which may be endless")
        return values.as_nested(list(map(AtClient(list, self._stage.draws), owners.tolist(), rows)))

    def _backend_of(self, sequence: Any) -> Any:
        """A backend that is named for a dataset's package reads it, whatever the stage runs on."""
        backends = self._code.plugins.backends
        package = type(getattr(sequence, "source", None)).__module__.partition(".")[0]
        return backends[package if package in backends else min(self._code.backends)].backend

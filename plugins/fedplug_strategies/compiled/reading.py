"""Reads a stage's lazy sequences before it is fused.

One may give other elements, or none, at a second read. So whatever runs the stage from then on, the
interpreter too, gets what was read here.
"""

from collections.abc import Sequence, Sized
from typing import Any

from fedplug import SequenceType, Type, values
from fedplug.extend import AtClient, CannotStageError
from fedplug.types import contains
from fedplug_strategies.compiled.analysis import Paths, StageCode, paths_within
from fedplug_strategies.compiled.stage import Stage


def with_sequences_read(stage: Stage, code: StageCode) -> Stage:
    """Returns the stage with no lazy sequence that its code reads.

    If it raises CannotStageError, it has used none up.
    """
    if not contains(code.column_type, SequenceType):
        return stage

    def read(rows: Sequence[Any], spec: Type, paths: Paths) -> Any:
        if not paths or not contains(spec, SequenceType):
            return rows
        if isinstance(spec, SequenceType):
            return _nested(rows, spec.element, stage, code)
        parts = spec.children()
        columns = enumerate(zip(values.as_zipped(rows, len(parts)).columns, parts, strict=True))
        own = (read(column, part, paths_within(paths, i)) for i, (column, part) in columns)
        return values.Zipped(tuple(own), len(rows))

    rows = read(values.Zipped(stage.columns, stage.count), code.column_type, code.read_paths)
    return stage.for_clients(range(stage.count), rows.columns)


def _nested(rows: Sequence[Any], element: Type, stage: Stage, code: StageCode) -> values.Nested:
    if isinstance(rows, values.Nested) or all(isinstance(row, Sized) for row in rows):
        return values.as_nested(rows)
    whole = not code.hands_over_sequences
    drain = getattr(_backend_of(rows[0], code), "drain", None)
    if drain and (drained := drain(rows, element, whole)) is not None:
        return values.as_nested(drained)
    if not whole:
        raise CannotStageError("a payload takes a lazy sequence, which may be endless")
    read = AtClient(list, stage.draws)
    return values.as_nested([read(client, row) for client, row in enumerate(rows, stage.first)])


def _backend_of(sequence: Any, code: StageCode) -> Any:
    """A backend that is named for a dataset's package reads it, whatever the stage runs on."""
    backends = code.plugins.backends
    package = type(getattr(sequence, "source", None)).__module__.partition(".")[0]
    return backends[package if package in backends else min(code.backends)].backend

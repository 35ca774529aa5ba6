"""Tables as sources. A file's source travels as its path, and a worker reads the file once."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from fedplug_learning.simulation.datasets.arrays import Arrays
from fedplug_learning.simulation.datasets.sources import Source


def names_in(names: Iterable[str]) -> tuple[str, ...]:
    """Takes a string as one name, and not as its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


@attrs.frozen
class Columns:
    """What each column of a table is for."""

    client_column: str
    label_column: str | None
    text_columns: tuple[str, ...] = attrs.field(converter=names_in)
    ignore_columns: tuple[str, ...] = attrs.field(converter=names_in)
    case_sensitive_ids: bool = False


@attrs.frozen
class TableFile:
    """A CSV or Parquet file, and how to read it."""

    path: Path
    columns: Columns
    parquet: bool = False
    decimal: str | None = None

    def clients(self) -> dict[str, Arrays]:
        """Reads the whole file."""
        from fedplug_learning.tables import clients, delimited, typed

        if self.parquet:
            return clients.examples_by_client(typed.read_parquet(self.path), self.columns)
        required = filter(None, [self.columns.client_column, self.columns.label_column])
        table = delimited.read_csv(self.path, list(required), self.decimal)
        return clients.examples_by_client(table, self.columns)

    def digest(self) -> str:
        """Returns what tells this file's content from any other."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


class FileSource:
    """A file's clients, which are left behind when it is pickled."""

    def __init__(self, file: TableFile) -> None:
        self._digest = file.digest()
        self._held: dict[str, Arrays] | None = file.clients()
        self._file = attrs.evolve(file, path=file.path.resolve())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_held": None}

    @property
    def clients(self) -> dict[str, Arrays]:
        """Each client's examples."""
        return self._held or _read_at_worker(self._file, self._digest)

    def read(self, client_id: str) -> Arrays:
        return self.clients[client_id]

    def only(self, client_id: str) -> Source:
        return self


# Room for training, validation and test files.
@functools.lru_cache(maxsize=3)
def _read_at_worker(file: TableFile, digest: str) -> dict[str, Arrays]:
    if file.digest() != digest:
        raise ValueError(f"{file.path} is not the file that the ClientData was made from.")
    return file.clients()

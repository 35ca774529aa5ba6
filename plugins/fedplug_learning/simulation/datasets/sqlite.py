"""TFF's SQLite files, which hold a serialized `tf.train.Example` for each example."""

import collections
import contextlib
import os
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from fedplug_learning.simulation.datasets.arrays import Arrays
from fedplug_learning.simulation.datasets.client_data import ClientData, FromSource
from fedplug_learning.simulation.datasets.sources import Source
from fedplug_learning.simulation.datasets.tf_data import Dataset

_EXAMPLES = "SELECT serialized_example_proto FROM examples WHERE client_id = "


@attrs.frozen(eq=False)
class _Database:
    """Connects for each read, so that threads and processes can share it."""

    path: Path
    split: str | None
    element_spec: Mapping[str, Any] | None

    def client_ids(self) -> list[str]:
        self._query(f"{_EXAMPLES}'' AND split_name = '' LIMIT 0")  # Checks the columns.
        pairs = self._query("SELECT DISTINCT client_id, split_name FROM client_metadata")
        ids = sorted({str(client) for client, split in pairs if self.split in (None, split)})
        if pairs and not ids:
            splits = sorted({split for _, split in pairs})
            raise ValueError(f"{self.path} has no split {self.split!r}. Its splits are {splits}.")
        return ids

    def read(self, client_id: str) -> Arrays:
        query = f"{_EXAMPLES}? AND split_name = coalesce(?, split_name) ORDER BY rowid"
        rows = self._query(query, client_id, self.split)
        serialized = np.array([example for (example,) in rows], object)
        if self.element_spec is None:
            return serialized
        import tensorflow as tf

        try:
            parsed = self._parse(tf.constant(serialized, tf.string))
        except tf.errors.InvalidArgumentError as error:
            raise ValueError(
                f"In {self.path}, an example of client {client_id!r} does not fit `element_spec`: "
                f"{error.message}"
            ) from None
        return collections.OrderedDict((name, value.numpy()) for name, value in parsed.items())

    def only(self, client_id: str) -> Source:
        return self

    def dataset(self, client_id: Any) -> Dataset:
        """Returns a dataset that reads the file as it runs, so a graph need not hold the data."""
        import tensorflow as tf

        def literal(text: Any) -> Any:  # `SqlDataset` cannot bind parameters.
            return tf.strings.join(["'", tf.strings.regex_replace(text, "'", "''"), "'"])

        split = [] if self.split is None else [" AND split_name = ", literal(self.split)]
        query = tf.strings.join([_EXAMPLES, literal(client_id), *split, " ORDER BY rowid"])
        rows = tf.data.experimental.SqlDataset("sqlite", str(self.path), query, tf.string)
        if self.element_spec is None:
            return rows
        return rows.map(tf.autograph.experimental.do_not_convert(lambda row: self._parse(row)))

    def _parse(self, serialized: Any) -> Any:
        import tensorflow as tf

        def stored_as(dtype: Any) -> Any:
            return tf.float32 if dtype.is_floating else dtype if dtype == tf.string else tf.int64

        specs = self.element_spec or {}
        features = {
            name: tf.io.FixedLenFeature(spec.shape, stored_as(spec.dtype))
            for name, spec in specs.items()
        }
        parsed = tf.io.parse_example(serialized, features)
        return collections.OrderedDict(
            (name, tf.cast(parsed[name], spec.dtype)) for name, spec in specs.items()
        )

    def _query(self, query: str, *parameters: str | None) -> list[Any]:
        try:
            uri = f"{self.path.as_uri()}?mode=ro"
            with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
                return connection.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise ValueError(
                f"Cannot read {self.path} as one of TFF's data sets: {error}."
            ) from None


class _FromDatabase(FromSource):
    def __init__(self, client_ids: list[str], database: _Database) -> None:
        super().__init__(client_ids, database)
        self._database = database

    @property
    def serializable_dataset_fn(self) -> Callable[[Any], Dataset]:
        return self._database.dataset

    def _selected(self, client_ids: list[str]) -> ClientData:
        return _FromDatabase(client_ids, self._database)


class SqlClientData(_FromDatabase):
    """A file's examples: dicts of tensors given an `element_spec`, and else serialized."""

    def __init__(
        self,
        database_filepath: str | os.PathLike[str],
        split_name: str | None = None,
        element_spec: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(element_spec, Mapping | None):
            raise TypeError("`element_spec` must be a dict from names to `tf.TensorSpec`s.")
        database = _Database(Path(database_filepath).resolve(strict=True), split_name, element_spec)
        super().__init__(database.client_ids(), database)


def load_and_parse_sql_client_data(
    database_filepath: str | os.PathLike[str],
    element_spec: Mapping[str, Any],
    split_name: str | None = None,
) -> ClientData:
    """This is TFF's name for `ClientData.from_sqlite`."""
    return SqlClientData(database_filepath, split_name, element_spec)

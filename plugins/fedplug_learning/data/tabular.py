"""Turns a CSV or Parquet file into examples to classify. It needs the extra `tables`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedplug.values import Array
from fedplug_learning.data.examples import MOST_CLASSES, Examples
from fedplug_learning.tables import delimited, typed
from fedplug_learning.tables.categories import read_names, rows_by_client
from fedplug_learning.tables.numbers import feature_matrix, looks_numeric, read_numbers
from fedplug_learning.tables.table import Column


class LabelledTable(NamedTuple):
    """`rows` has each client's rows, if a column names the clients."""

    examples: Examples
    rows: dict[str, Array] | None
    feature_names: list[str]
    class_names: list[str]


def read_labelled_table(
    path: Path,
    label_column: str,
    client_column: str | None,
    ignore_columns: Sequence[str],
    decimal: str | None,
) -> LabelledTable:
    """Takes every column that has no other use as a feature."""
    required = [label_column] if client_column is None else [client_column, label_column]
    parquet = path.suffix.lower() in (".parquet", ".pq")
    table = typed.read_parquet(path) if parquet else delimited.read_csv(path, required, decimal)
    label, features = table.column(label_column), table.without([*required, *ignore_columns])
    if client_column is not None and table.column(client_column) is label:
        raise ValueError(f"The column {label.name!r} cannot hold both the clients and the labels.")
    rows = None if client_column is None else rows_by_client(table, client_column, False)
    label.check_full()
    # A few words among numbers are mistakes, and not classes.
    if label.is_text and looks_numeric(label.cells).mean() < 0.5:
        columns = read_numbers(table, features)
        names, labels = read_names(label, loosely=True)
    else:
        *columns, numbers = read_numbers(table, [*features, label])
        names, labels = _numbered_classes(label, numbers)
    if labels.min() == labels.max():
        raise label.fault(0, "is the label in every row, which leaves nothing to learn.")
    examples = feature_matrix(table, columns), labels
    return LabelledTable(examples, rows, [column.name for column in features], names)


def _numbered_classes(label: Column, numbers: Array) -> tuple[list[str], Array]:
    label.refuse(numbers != np.floor(numbers), "is no class. Labels are whole numbers, or names.")
    if numbers.min() >= 0 and numbers.max().item() < MOST_CLASSES:
        return [], numbers.astype(np.int32)
    classes, labels = np.unique(numbers, return_inverse=True)
    return [str(int(number)) for number in classes], labels.astype(np.int32)

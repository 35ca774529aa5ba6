"""Shares a table's rows out among the clients that one of its columns names."""

import collections
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fedplug.values import Array
from fedplug_learning.simulation.datasets.arrays import Arrays, as_bytes, narrowed, regrouped
from fedplug_learning.tables.categories import rows_by_client
from fedplug_learning.tables.numbers import feature_matrix, read_numbers
from fedplug_learning.tables.table import Column, Table

if TYPE_CHECKING:
    from fedplug_learning.simulation.datasets.table_files import Columns


def examples_by_client(table: Table, wanted: "Columns") -> dict[str, Arrays]:
    """Returns each client's dict of columns or, given a label column, its features and labels."""
    rows = rows_by_client(table, wanted.client_column, wanted.case_sensitive_ids)
    columns = table.without([wanted.client_column, *wanted.ignore_columns])
    texts = [table.column(name) for name in wanted.text_columns]
    numeric = [column for column in columns if column not in texts]
    values = {column: _texts(column) for column in texts}
    for column, numbers in zip(numeric, read_numbers(table, numeric), strict=True):
        values[column] = narrowed(numbers) if column.is_text else numbers
    examples: Arrays
    if wanted.label_column is None:
        if not columns:
            raise ValueError(f"{table.source} has no column left over for the examples.")
        examples = collections.OrderedDict((column.name, values[column]) for column in columns)
    else:
        label = table.column(wanted.label_column)
        if label not in columns or any(column is not label for column in texts):
            raise ValueError(
                "The label column cannot be the client column or an ignored one, and it alone "
                "can be a text column, since the features become one array of numbers."
            )
        features = [values[column] for column in columns if column is not label]
        examples = feature_matrix(table, features), values[label]
    return dict(zip(rows, regrouped(examples, list(rows.values())), strict=True))


def _texts(column: Column) -> Array:
    column.check_full()
    return as_bytes(np.asarray(column.cells.cast(pa.string())))

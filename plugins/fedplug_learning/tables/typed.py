"""Reads the tables whose columns have types of their own: DataFrames and Parquet files."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fedplug_learning.tables.table import Cells, Table, make_table


def read_parquet(path: Path) -> Table:
    """Returns the table, with its rows counted from 1."""
    with path.open("rb") as file:
        try:
            table = pq.read_table(file)
        except (pa.ArrowException, OSError) as error:
            reason = " ".join(str(error).split())
            raise ValueError(f"{path} is damaged, or is no Parquet file: {reason}") from None
    named = [
        (name, cells.combine_chunks())
        for name, cells in zip(table.column_names, table.columns, strict=True)
        if not name.startswith("__index_level_")  # The unnamed index of a DataFrame.
    ]
    return make_table(str(path), named, range(1, table.num_rows + 1))


def read_dataframe(frame: Any) -> Table:
    """Returns the table, with its rows named by the frame's index."""
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        raise TypeError(f"Expected a pandas DataFrame, but got {type(frame).__name__}.")
    named = [(str(name), _cells(series)) for name, series in frame.items()]
    return make_table("The DataFrame", named, frame.index)


def _cells(series: Any) -> Cells:
    try:
        cells = pa.array(series)
    except pa.ArrowException:  # Objects of several types. As text, the odd one out gets named.
        cells = pa.array(series.map(str, na_action="ignore"))
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

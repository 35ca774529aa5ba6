"""Reads a CSV file into columns of text. Rows are numbered as a spreadsheet shows them."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from fedplug_learning.tables.table import Table, make_table, name_key, no_such_column

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50
# Python's strings take ten times the room of Arrow's, so only this many exist at once.
_CELLS_AT_ONCE = 1 << 18


class _Header(NamedTuple):
    separator: str
    row: int
    names: list[str]


def read_csv(path: Path, required: Sequence[str], decimal: str | None = None) -> Table:
    """Returns what lies below the header, which is the row that names the `required` columns."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = _find_header(file, path, required)
            rows: list[int] = []
            chunks, width = [], len(header.names)
            body = _body(file, path, header)
            while chunk := list(itertools.islice(body, 1 + _CELLS_AT_ONCE // width)):
                numbers, records = zip(*chunk, strict=True)
                rows += numbers
                chunks.append(
                    [pa.array(cells, pa.string()) for cells in zip(*records, strict=True)]
                )
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    columns = map(pa.concat_arrays, zip(*chunks, strict=True))
    named = zip(header.names, columns, strict=False)
    return make_table(str(path), named, rows, separator=header.separator, decimal=decimal)


def _records(file: io.TextIOBase, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    file.seek(0)
    return enumerate(csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict), 1)


def _find_header(file: io.TextIOBase, path: Path, required: Sequence[str]) -> _Header:
    candidates = []
    for separator in _SEPARATORS:
        with contextlib.suppress(csv.Error):
            for row, cells in itertools.islice(_records(file, separator, False), _MOST_TITLE_ROWS):
                candidates.append(_Header(separator, row, cells))

    def missing(header: _Header) -> list[str]:
        keys = set(map(name_key, header.names))
        return [name for name in required if name_key(name) not in keys]

    def width(header: _Header) -> int:
        return sum(1 for name in header.names if name.strip())

    best = min(candidates, key=lambda each: (len(missing(each)), -width(each)), default=None)
    if best is None or not width(best):
        raise ValueError(f"{path} is empty.")
    if absent := missing(best):
        error = no_such_column(f"{path}, row {best.row},", absent[0], best.names)
        if width(best) > 1:
            raise error
        raise ValueError(f"{error} Separate columns with commas, semicolons, tabs or bars.")
    return best


def _body(file: io.TextIOBase, path: Path, header: _Header) -> Iterator[tuple[int, list[str]]]:
    width, row = len(header.names), 0
    try:
        for row, cells in _records(file, header.separator, True):
            if row <= header.row or not any(map(str.strip, cells)):
                continue
            if any(map(str.strip, cells[width:])):
                raise ValueError(
                    f"{path}, row {row}, column {width + 1}: the row has {len(cells)} cells, but "
                    f"the header has {width}. Put quotes round a cell that holds "
                    f"{header.separator!r}."
                )
            yield row, cells if len(cells) == width else [*cells, *[""] * width][:width]
    except csv.Error as error:
        raise ValueError(
            f"{path}, row {row + 1}: {error}. Look for a stray or missing quote."
        ) from None

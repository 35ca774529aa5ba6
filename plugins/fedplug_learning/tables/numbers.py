"""Turns cells into numbers, and refuses those that could be read in two ways."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedplug.values import Array
from fedplug_learning.tables.table import Cells, Column, Table

_OTHER_MARK = {".": ",", ",": "."}
_SIGN = r"[-+\x{2212}]?"
_SPACERS = r" '\x{2019}\x{00a0}\x{202f}\x{2009}"
# 1.234 and 1,234 are each a little over one in some countries, and over a thousand in others.
_AMBIGUOUS = rf"^{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}$"
_DIGITS_ALONE = r"^-?\d{1,18}$"


def read_numbers(table: Table, columns: Sequence[Column]) -> list[Array]:
    """Returns each column's numbers. Text becomes int64, float64, or bool for true and false."""
    for column in columns:
        column.check_full()
    converted = {column: _without_a_mark(column) for column in columns}
    marked = [column for column in columns if converted[column] is None]
    mark = table.decimal or _decimal_mark(marked, table.separator)
    return [
        _checked(column, _parsed(column, mark) if numbers is None else numbers)
        for column, numbers in converted.items()
    ]


def looks_numeric(cells: Cells) -> Array:
    """Marks the texts that are numbers, with either decimal mark."""
    return _matches(cells, _number(".")) | _matches(cells, _number(","))


def _number(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+)"
    return rf"^{_SIGN}({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


def _matches(cells: Cells, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _without_a_mark(column: Column) -> Array | None:
    cells, kind = column.cells, column.cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return np.asarray(cells)
    if pa.types.is_decimal(kind):
        return np.asarray(cells.cast(pa.float64()))
    if not column.is_text:
        raise column.fault(0, f"is {kind}, and not a number. Convert the column, or ignore it.")
    if _matches(cells, _DIGITS_ALONE).all():
        return np.asarray(cells.cast(pa.int64()))
    if _matches(cells, "(?i)^(true|false)$").all():
        return _matches(cells, "(?i)^true$")
    return None


def _decimal_mark(columns: Sequence[Column], separator: str | None) -> str:
    """Returns the mark that most of the cells need, if no cell leaves a doubt."""
    needs = {".": 0, ",": 0}
    for column in columns:
        point, comma = (_matches(column.cells, _number(mark)) for mark in needs)
        needs["."] += int((point & ~comma).sum())
        needs[","] += int((comma & ~point).sum())
    mark = "," if needs[","] > needs["."] else "."
    # Where the decimal mark is a comma, spreadsheets do not separate cells with one.
    settled = needs[mark] or separator in (",", None)
    for column in columns:
        doubtful = _matches(column.cells, _AMBIGUOUS)
        if settled:
            doubtful = doubtful & ~np.asarray(pc.match_substring(column.cells, mark))
        column.refuse(
            doubtful,
            "may have a decimal mark or a thousands separator. "
            "Give the decimal mark, '.' or ',', as --decimal (in Python, `decimal`).",
        )
    return mark


def _parsed(column: Column, mark: str) -> Array:
    if not (valid := _matches(column.cells, _number(mark))).all():
        index = int(valid.argmin())
        if looks_numeric(column.cells)[index]:
            raise column.fault(index, f"does not have the table's decimal mark, {mark!r}.")
        remedy = (
            "Mend it, or remove the row."
            if valid.any()
            else "Mend the column, or ignore it. In Python, `text_columns=` keeps it as text."
        )
        raise column.fault(index, f"is not a number. {remedy}")
    bare = pc.replace_substring_regex(column.cells, rf"^\+|[{_OTHER_MARK[mark]}{_SPACERS}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, "\N{MINUS SIGN}", "-"), mark, ".")
    whole = _matches(bare, _DIGITS_ALONE).all()
    return np.asarray(bare.cast(pa.int64() if whole else pa.float64()))


def _checked(column: Column, numbers: Array) -> Array:
    if numbers.dtype.kind == "f":
        column.refuse(np.abs(numbers) > np.finfo(np.float32).max, "is too large for float32.")
    return numbers


def feature_matrix(table: Table, columns: Sequence[Array]) -> Array:
    """Returns columns of numbers side by side, as float32."""
    if not columns:
        raise ValueError(f"{table.source} has no column left over for the features.")
    return np.stack(columns, axis=1, dtype=np.float32, casting="unsafe")

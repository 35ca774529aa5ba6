"""Columns of cells, with what it takes to tell a user which cell is meant."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedplug.values import Array

Cells: TypeAlias = Any  # An Arrow array.

_INVISIBLE = " \0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_MOST_NAMES_SHOWN = 12
_LONGEST_CELL_SHOWN = 60


def plain(text: str) -> str:
    """Returns text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).strip(_INVISIBLE).split())


def loose(text: str) -> str:
    """Returns what two ways of typing one word have in common."""
    return unicodedata.normalize("NFKC", plain(text)).casefold().removesuffix(".")


def name_key(name: str) -> str:
    """Returns what two spellings of one column's name have in common."""
    return loose(name.replace("_", " ").replace("-", " "))


def no_such_column(where: str, name: str, names: Sequence[str]) -> ValueError:
    """Returns the error for a header that lacks `name`."""
    shown = ", ".join(_quoted(each) for each in names[:_MOST_NAMES_SHOWN])
    more = ", ..." if len(names) > _MOST_NAMES_SHOWN else ""
    return ValueError(f"{where} has no column {name!r}. Its columns are {shown}{more}.")


@attrs.frozen(eq=False)
class Column:
    """Cells, and the row of each as its source counts them."""

    source: str
    name: str
    cells: Cells
    rows: Sequence[Any]

    @property
    def is_text(self) -> bool:
        """Whether the source left the cells' meaning open."""
        return bool(
            pa.types.is_string(self.cells.type) or pa.types.is_large_string(self.cells.type)
        )

    def fault(self, index: int, complaint: str) -> ValueError:
        """Returns the error for one cell. `complaint` follows the cell's value."""
        value = self.cells[int(index)].as_py()
        shown = "the cell" if value in (None, "") else _quoted(value)
        return ValueError(
            f"{self.source}, row {self.rows[index]}, column {self.name!r}: {shown} {complaint}"
        )

    def refuse(self, wrong: Cells | Array, complaint: str) -> None:
        """Raises for the first cell that is marked as wrong, if any is."""
        if (marks := np.asarray(wrong)).any():
            raise self.fault(int(marks.argmax()), complaint)

    def check_full(self) -> None:
        """Raises for an empty cell."""
        empty = self.cells.is_null(nan_is_null=True)
        if self.is_text:
            empty = pc.or_kleene(empty, pc.equal(self.cells, ""))
        self.refuse(empty, "is empty. Fill it in, or remove the row.")


@attrs.frozen(eq=False)
class Table:
    """`decimal` is the decimal mark if it is known, and `separator` is that of a text file."""

    source: str
    columns: Sequence[Column]
    separator: str | None = None
    decimal: str | None = None

    def column(self, name: str) -> Column:
        """Returns the column of this very name or, failing that, one spelled much like it."""
        found = [column for column in self.columns if column.name == name] or [
            column for column in self.columns if name_key(column.name) == name_key(name)
        ]
        if not found:
            raise no_such_column(self.source, name, [column.name for column in self.columns])
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}. Rename one.")
        return found[0]

    def without(self, names: Iterable[str]) -> list[Column]:
        """Returns the other columns, in order."""
        left_out = [self.column(name) for name in names]
        return [self.column(each.name) for each in self.columns if each not in left_out]


def make_table(
    source: str, named: Iterable[tuple[str, Cells]], rows: Sequence[Any], **dialect: str | None
) -> Table:
    """Returns the table without padding, empty margins, or the row numbers of pandas and R."""
    if not len(rows):
        raise ValueError(f"{source} has no rows of data.")
    columns = []
    for position, (name, cells) in enumerate(named, 1):
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        column = Column(source, plain(name), cells, rows)
        if column.is_text:
            column = attrs.evolve(column, cells=pc.utf8_trim_whitespace(cells))
        if column.name not in ("", "Unnamed: 0"):
            columns.append(column)
        elif not _is_margin(column, first=not columns):
            filled = next(i for i, cell in enumerate(column.cells) if cell.as_py() != "")
            raise ValueError(
                f"{source}, row {rows[filled]}, column {position}: "
                f"{_quoted(column.cells[filled].as_py())} is in a column with no name. Name the "
                "column or remove it, or put quotes round a cell that holds the separator."
            )
    return Table(source, columns, **dialect)


def _is_margin(column: Column, first: bool) -> bool:
    texts = column.cells.cast(pa.string())
    if pc.all(pc.equal(texts, "")).as_py():
        return True
    numbered = first and pc.all(pc.utf8_is_decimal(texts)).as_py()
    return bool(numbered and len(texts.unique()) == len(texts))


def _quoted(value: object) -> str:
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= _LONGEST_CELL_SHOWN else f"{text[:_LONGEST_CELL_SHOWN]}..."

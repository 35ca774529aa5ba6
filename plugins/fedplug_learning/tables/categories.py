"""Turns a column of names, of clients or of classes, into numbers."""

import numpy as np
import pyarrow as pa

from fedplug.values import Array
from fedplug_learning.tables.table import Column, Table, loose, plain


def read_names(column: Column, loosely: bool = False) -> tuple[list[str], Array]:
    """Returns the distinct texts in alphabetical order, and each cell's position among them."""
    column.check_full()
    try:
        encoded = column.cells.cast(pa.string()).dictionary_encode()
    except pa.ArrowException:
        raise column.fault(0, f"is {column.cells.type}, and not a name or a number.") from None
    spellings = [plain(text) for text in encoded.dictionary.to_pylist()]
    if loosely:
        first = {loose(text): text for text in reversed(spellings)}
        spellings = [first[loose(text)] for text in spellings]
    names = sorted(set(spellings), key=lambda name: (loose(name), name))
    position = {name: index for index, name in enumerate(names)}
    return names, np.array([position[text] for text in spellings], np.int32)[encoded.indices]


def rows_by_client(table: Table, client_column: str, case_sensitive: bool) -> dict[str, Array]:
    """Returns each client's rows, in order. Ids are text, so `007` is not `7`."""
    column = table.column(client_column)
    names, owners = read_names(column)
    order = np.argsort(owners, kind="stable")
    rows = dict(zip(names, np.split(order, np.cumsum(np.bincount(owners))[:-1]), strict=True))
    # Only a text file is likely to have been typed by hand.
    if table.separator and not case_sensitive:
        seen: dict[str, str] = {}
        for name in sorted(names, key=lambda name: rows[name][0]):
            if (other := seen.setdefault(loose(name), name)) != name:
                raise column.fault(
                    rows[name][0],
                    f"differs only in letter case or form from {other!r} in row "
                    f"{column.rows[rows[other][0]]}. Spell them alike if they are one client, "
                    "and rename one if they are two.",
                )
    return rows

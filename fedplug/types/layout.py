"""Spreads a type's notation over several lines."""

import re

# An arrow, an empty struct and a shape hold the same marks as a struct, and stay whole.
_MARKS = re.compile(r"->|<>|\[[^\]]*\]|[<>,]")


def indented(notation: str) -> str:
    """Returns `notation` with each element of a struct on a line of its own."""
    depth = 0

    def broken(match: re.Match[str]) -> str:
        nonlocal depth
        mark = match[0]
        depth += {"<": 1, ">": -1}.get(mark, 0)
        line = "\n" + "  " * depth
        return {"<": mark + line, ",": mark + line, ">": line + mark}.get(mark, mark)

    return _MARKS.sub(broken, notation)

"""Parts of error messages."""

import difflib
import inspect
from collections.abc import Iterable
from typing import Any

_MOST_LISTED = 8


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence, with a leading space, that offers near matches or a short list."""
    names = sorted(known)
    prefixed = [other for other in names if other.endswith(f"/{name}")]
    if close := prefixed or difflib.get_close_matches(name, names):
        return f" Did you mean {' or '.join(map(repr, close))}?"
    if 0 < len(names) <= _MOST_LISTED:
        return f" Choose from {', '.join(map(repr, names))}."
    return ""


def describe(function: Any) -> str:
    """Returns a function's name and, if it has them, the file and line that define it."""
    name = f"`{getattr(function, '__name__', type(function).__name__)}`"
    code = getattr(inspect.unwrap(getattr(function, "python_function", function)), "__code__", None)
    return f"{name} ({code.co_filename}:{code.co_firstlineno})" if code else name


def with_notes(error: BaseException) -> str:
    """Returns an error's message and its notes, on one line."""
    return " ".join(" ".join([str(error), *getattr(error, "__notes__", ())]).split())

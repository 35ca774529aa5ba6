"""Help for people who misspell a name."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 8


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence, with a leading space, that offers near matches or a short list."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names):
        return f" Did you mean {' or '.join(map(repr, close))}?"
    if 0 < len(names) <= _MOST_LISTED:
        return f" Choose from {', '.join(map(repr, names))}."
    return ""

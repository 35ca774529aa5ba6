"""Errors of the file system, as one line that names the file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from fedplug import extend


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Is `extend.written_whole`, with its errors explained."""
    with explained(f"Cannot write {path}"), extend.written_whole(path) as partial:
        yield partial


@contextlib.contextmanager
def explained(failure: str, remedy: str = "") -> Iterator[None]:
    """Rewords an OSError as one line that starts with `failure`. Its type and number are kept."""
    try:
        yield
    except OSError as error:
        reworded = type(error)(f"{failure}: {error.strerror or error}.{remedy}")
        reworded.errno = error.errno
        raise reworded from error

"""Writes files so that a crash or a full disk leaves either the old one or the new."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

_PARTIAL = ".partial-"


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the name `path` only once it is all on the disk."""
    partial = path.with_name(f"{_PARTIAL}{secrets.token_hex(4)}{path.suffix}")
    with explained(f"Cannot write {path}"):
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    # The new name must outlast a power cut before an older file is removed. Windows cannot do this.
    with contextlib.suppress(OSError), opened_folder(path.parent) as folder:
        os.fsync(folder)


def remove_partial_files(folder: Path) -> None:
    """Removes what writers that were killed have left."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def opened_folder(path: Path) -> Iterator[int]:
    """Yields a folder's file descriptor."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def explained(failure: str, remedy: str = "") -> Iterator[None]:
    """Rewords an OSError as one line that starts with `failure`. Its type and number are kept."""
    try:
        yield
    except OSError as error:
        reworded = type(error)(f"{failure}: {error.strerror or error}.{remedy}")
        reworded.errno = error.errno
        raise reworded from error

"""Writes files so that a crash or a full disk leaves either the old one or the new."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

_PARTIAL = ".partial-"


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the name `path` only once it is all on the disk."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f"{_PARTIAL}{secrets.token_hex(4)}{path.suffix}")
    with explained(f"Cannot write {path}"):
        if target.exists() and not target.is_file():
            raise FileExistsError("it is a folder, a pipe or a device")
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    # The new name must outlast a power cut before an older file is removed. Windows cannot do this.
    with contextlib.suppress(OSError), opened_folder(target.parent) as folder:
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

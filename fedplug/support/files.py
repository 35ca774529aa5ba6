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
    """Yields a file to write, which takes the name `path` only once it is all on the disk.

    A link is followed, and an earlier file's mode is kept.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise FileExistsError("it is a folder, a pipe or a device")
    partial = target.with_name(f"{_PARTIAL}{secrets.token_hex(8)}{path.suffix}")
    # The earlier file may be private, so this one is until it gets the same mode.
    partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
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
    with contextlib.suppress(OSError), contextlib.ExitStack() as closing:
        closing.callback(os.close, folder := os.open(target.parent, os.O_RDONLY))
        os.fsync(folder)


def remove_partial_files(folder: Path) -> None:
    """Removes what `written_whole` has left in processes that were killed."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        partial.unlink(missing_ok=True)

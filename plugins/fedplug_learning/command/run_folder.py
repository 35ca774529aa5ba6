"""The folder that a run writes to, which no other run may share."""

import contextlib
import csv
import itertools
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fedplug.extend import remove_partial_files
from fedplug_learning.command.metrics import Metrics
from fedplug_learning.files import explained, written_whole

_RUNS = Path("runs")


class RunFolder:
    """A claimed folder. `history` has the rows of its metrics.csv, once a run has begun."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.metrics_path, self.recipe_path = path / "metrics.csv", path / "run.json"
        self.model_path, self.plot_path = path / "model.keras", path / "learning_curve.png"
        self.privacy_path, self.checkpoints_path = path / "privacy.json", path / "checkpoints"
        self.history: list[Metrics] = []
        self._appending = False

    @property
    def results(self) -> list[Path]:
        """The files that describe the last row, and appear when a run ends."""
        return [self.model_path, self.plot_path, self.privacy_path]

    def contents(self) -> list[Path]:
        """Returns what an earlier run has left, apart from metrics.csv."""
        paths = [*self.results, self.recipe_path, self.checkpoints_path]
        return list(filter(os.path.lexists, paths))

    def restart(self, history: Iterable[Metrics]) -> None:
        """Replaces the rows, which drops any that a killed run wrote after its last checkpoint."""
        rows = list(history)
        remove_partial_files(self.path)
        with written_whole(self.metrics_path) as partial:
            _append(partial, [Metrics._fields, *rows])
        self.history = rows

    def record(self, metrics: Metrics) -> None:
        """Appends a row, which other processes can read at once."""
        if not self._appending:
            for stale in self.results:
                stale.unlink(missing_ok=True)
            self.restart([*self.history, metrics])
            self._appending = True
            return
        with explained(f"Cannot write {self.metrics_path}"):
            _append(self.metrics_path, [metrics])
        self.history.append(metrics)


def write_json(path: Path, content: Any) -> None:
    """Writes a small file for people to read."""
    with written_whole(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n")


def _append(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


@contextlib.contextmanager
def claim_run_folder(path: Path | None, resume: bool) -> Iterator[RunFolder]:
    """Claims `path`, or a new folder under runs/. A run that finishes no round leaves no trace."""
    with contextlib.ExitStack() as lock, contextlib.ExitStack() as undo:
        with explained(f"Cannot write to {path or _RUNS}", " Give another folder as --out."):
            if path:
                _make_folders(path, undo)
            else:
                path = _make_fresh_folder(undo)
            folder, locked = RunFolder(path), _lock(path, lock)
            fresh = locked and not folder.contents() and _create(folder.metrics_path)
        if not locked:
            undo.pop_all()  # Even if this run made the folder, the other is now using it.
            raise FileExistsError(f"{path} is in use by another run, which has not ended.")
        if fresh:
            undo.callback(folder.metrics_path.unlink, missing_ok=True)
            undo.callback(folder.recipe_path.unlink, missing_ok=True)
        elif not resume:
            raise FileExistsError(
                f"{path} holds another run, which is never overwritten. "
                "Give another folder as --out, or add --resume to go on with that run."
            )
        try:
            yield folder
        finally:
            if folder.history:
                undo.pop_all()


def _lock(path: Path, release: contextlib.ExitStack) -> bool:
    """The system drops this lock when its process dies, so a killed run does not keep it."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        release.callback(os.close, folder := os.open(path, os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems cannot lock a folder.
        return not isinstance(error, BlockingIOError)
    return True


def _create(file: Path) -> bool:
    """Creation is atomic, so of several runs that race for a folder exactly one succeeds."""
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _make_folders(path: Path, undo: contextlib.ExitStack) -> None:
    for folder in (*reversed(path.parents), path):
        if not folder.is_dir() and not _make_folder(folder, undo) and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is not a folder")


def _make_fresh_folder(undo: contextlib.ExitStack) -> Path:
    _make_folders(_RUNS, undo)
    now = time.strftime("%Y%m%d-%H%M%S")
    names = itertools.chain([now], (f"{now}-{number}" for number in itertools.count(2)))
    return next(_RUNS / name for name in names if _make_folder(_RUNS / name, undo))


def _make_folder(path: Path, undo: contextlib.ExitStack) -> bool:
    try:
        path.mkdir()
    except FileExistsError:
        return False
    undo.callback(_remove_if_empty, path)
    return True


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()

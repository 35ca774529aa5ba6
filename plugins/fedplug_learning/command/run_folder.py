"""The folder that a run writes to, which no other run may share."""

import contextlib
import csv
import itertools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_RUNS = Path("runs")
_METRICS = "metrics.csv"
_MODEL = "model.keras"


class Metrics(NamedTuple):
    """One row of metrics.csv."""

    round: int
    examples: int
    train_loss: float
    test_loss: float
    test_accuracy: float
    train_seconds: float
    test_seconds: float


class RunFolder:
    """A claimed folder. `history` has the rows that were written to it."""

    def __init__(self, path: Path) -> None:
        self.metrics_path, self.model_path = path / _METRICS, path / _MODEL
        self.history: list[Metrics] = []

    def record(self, metrics: Metrics) -> None:
        """Appends a row, which other processes can read at once."""
        rows = [metrics] if self.history else [Metrics._fields, metrics]
        with _explained(f"Cannot write {self.metrics_path}"):
            with self.metrics_path.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(rows)
            self.history.append(metrics)

    def save_model(self, save: Callable[[Path], None]) -> None:
        """Has `save` write a file that takes the model's name only once it is whole."""
        partial = self.model_path.with_name(f".partial-{_MODEL}")
        with _explained(f"Cannot write {self.model_path}"):
            try:
                save(partial)
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
                partial.replace(self.model_path)
            finally:
                partial.unlink(missing_ok=True)


@contextlib.contextmanager
def claim_run_folder(path: Path | None) -> Iterator[RunFolder]:
    """Claims `path`, or a new folder under runs/. A run that finishes no round leaves no trace."""
    with contextlib.ExitStack() as undo:
        with _explained(f"Cannot write to {path or _RUNS}", " Give another folder as --out."):
            if path:
                _make_folders(path, undo)
            else:
                path = _make_fresh_folder(undo)
            folder = RunFolder(path)
            claimed = not os.path.lexists(folder.model_path) and _create(folder.metrics_path)
        if not claimed:
            raise FileExistsError(
                f"{path} holds another run, which is never overwritten. "
                f"Give another folder as --out, or remove its {_METRICS} and {_MODEL}."
            )
        undo.callback(folder.metrics_path.unlink, missing_ok=True)
        try:
            yield folder
        finally:
            if folder.history:
                undo.pop_all()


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


@contextlib.contextmanager
def _explained(failure: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(f"{failure}: {error.strerror or error}.{remedy}") from error

"""Keeps what a run needs to go on after it stops, and checks that it is the same run."""

import hashlib
import json
import time
from typing import Any

from fedplug_learning import checkpoints
from fedplug_learning.command.metrics import Metrics
from fedplug_learning.command.options import Options
from fedplug_learning.command.run_folder import RunFolder, write_json
from fedplug_learning.data.examples import Population

# Rounds run for this many times as long as a checkpoint took, before the next is written.
_WORK_PER_CHECKPOINT = 50
_KEPT = 2
# Of the run folder's format.
_VERSION = 1
_FILES = {"data_sha256": "other data", "model_sha256": "another model"}


class Journal:
    """A run's recipe and checkpoints. `earlier` has the rows of the rounds that need no rerun."""

    def __init__(
        self, options: Options, population: Population, strategy: str, folder: RunFolder
    ) -> None:
        self._folder, self._due = folder, 0.0
        self._manager = checkpoints.CheckpointManager(folder.checkpoints_path, _KEPT)
        self._saved = max(self._manager.get_versions(), default=0)
        model = options.model and hashlib.sha256(options.model.read_bytes()).hexdigest()
        self._recipe = {
            "version": _VERSION,
            "options": {**options.recipe(), "--strategy": strategy},
            "data_sha256": population.digest(),
            "model_sha256": model,
            "features": population.feature_names,
            "classes": population.class_names,
        }
        self._check_same_run()
        if self._saved > options.rounds:
            raise ValueError(
                f"{folder.path} is at round {self._saved}, so --rounds cannot be {options.rounds}."
            )
        self.earlier = self._saved_rows() if self._saved else []

    def _saved_rows(self) -> list[Metrics]:
        path = self._manager.path(self._saved)
        try:
            return [Metrics(*row) for row in checkpoints.metadata(path)["rows"]]
        except (KeyError, TypeError):
            raise ValueError(f"{path} is no checkpoint of `fedplug train`.") from None

    def _check_same_run(self) -> None:
        folder, cannot = self._folder, f"Cannot resume the run in {self._folder.path}"
        if not self._saved and folder.model_path.exists():
            raise ValueError(f"{cannot}: it has no checkpoint. Give another folder as --out.")
        if not folder.recipe_path.exists():
            # A run that was killed before its first round ended has left an empty metrics.csv.
            if folder.contents() or folder.metrics_path.stat().st_size:
                raise ValueError(f"{cannot}: it has no {folder.recipe_path.name}.")
            return
        try:
            then = json.loads(folder.recipe_path.read_bytes())
            if not (newer := dict(then).get("version", 1) > _VERSION):
                options, files = dict(then["options"]), {name: then[name] for name in _FILES}
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ValueError(f"{cannot}: its {folder.recipe_path.name} is damaged.") from None
        if newer:
            raise ValueError(f"{cannot}: a newer fedplug wrote it. Upgrade fedplug.")
        now = json.loads(json.dumps(self._recipe))
        differences = [
            f"{name} {_shown(options.get(name))}, not {_shown(value)}"
            for name, value in now["options"].items()
            if options.get(name) != value
        ] or [what for name, what in _FILES.items() if files[name] != now[name]]
        if differences:
            raise ValueError(
                f"{cannot}: it had {'; '.join(differences)}. Only --rounds may change."
            )

    def restore(self, initial_state: Any) -> Any:
        """Returns the state to go on from."""
        if not self._saved:
            return initial_state
        state = self._manager.load(self._saved, initial_state)
        self._folder.restart(self.earlier)
        return state

    def record(self, metrics: Metrics) -> None:
        """Adds a round's row."""
        if not self._folder.history:
            write_json(self._folder.recipe_path, self._recipe)
        self._folder.record(metrics)

    def checkpoint(self, state: Any, only_if_due: bool = False) -> None:
        """Saves the state of the last row, with all the rows, which may not be on the disk yet."""
        started, history = time.monotonic(), self._folder.history
        if len(history) > self._saved and (started >= self._due or not only_if_due):
            self._manager.save(state, len(history), {"rows": history})
            self._saved = len(history)
            self._due = started + (time.monotonic() - started) * (1 + _WORK_PER_CHECKPOINT)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) or "''"
    return "unset" if value is None else str(value)

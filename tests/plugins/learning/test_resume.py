import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from fedplug_learning.command.frameworks import start_frameworks
from tests.plugins.learning.helpers import (
    SMALL,
    TEST_LABELS,
    arrays,
    assert_model_matches_last_row,
    idx,
    metrics,
    refusal,
    saved_weights,
    train,
)


def test_a_killed_run_ends_as_an_unbroken_one(
    capsys: pytest.CaptureFixture[str], data: Path
) -> None:
    """Dropout, noise, an adaptive clip, Adam and the cohorts must all go on where they were."""
    pytest.importorskip("dp_accounting")
    start_frameworks()
    import keras

    layers = [keras.Input((15,)), keras.layers.Dropout(0.3), keras.layers.Dense(3)]
    keras.Sequential(layers).save("own.keras")
    options = "--clients 6 --cohort 3 --model own.keras --algorithm fedadam --dp-noise 0.5 --seed 4"
    arguments, rows = [str(data), *options.split()], Path("run/metrics.csv")
    command = [sys.executable, "-m", "fedplug", "train", *arguments, "--out", "run"]
    fatal = random.randrange(2, 40)
    with subprocess.Popen([*command, "--rounds", "1000000"], stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not rows.exists():
                time.sleep(0.01)
            assert train(*arguments, "--out", "run", "--resume") == 1
            assert "in use" in capsys.readouterr().err
            while process.poll() is None and rows.read_text().count("\n") <= fatal:
                time.sleep(0.01)
        finally:
            process.kill()
    rounds = rows.read_text().count("\n") + 3
    assert train(*arguments, "--rounds", rounds, "--out", "run", "--resume") == 0
    assert "Resume   after round" in capsys.readouterr().out
    assert train(*arguments, "--rounds", rounds, "--out", "unbroken") == 0
    assert metrics("run") == metrics("unbroken")
    np.testing.assert_equal(saved_weights("run"), saved_weights("unbroken"))


def test_only_the_same_run_is_resumed(capsys: pytest.CaptureFixture[str], data: Path) -> None:
    # This is what a run leaves if it is killed before its first round ends.
    Path("run").mkdir()
    Path("run/metrics.csv").touch()
    resume = (*SMALL, "--out", "run", "--resume")
    assert train(data, *resume) == 0
    before = metrics("run")
    for change, complaint in {
        "--rate 0.2": "--rate 0.1, not 0.2",
        "--seed 1": "--seed 0, not 1",
        "--split dirichlet": "--split even",
        "--strategy reference": "--strategy compiled, not reference",
        "--rounds 1": "is at round 2",
    }.items():
        assert complaint in refusal(capsys, data, *resume, *change.split())
    labels = arrays()[TEST_LABELS]
    (data / TEST_LABELS).write_bytes(idx(labels[::-1]))
    assert "other data" in refusal(capsys, data, *resume)
    (data / TEST_LABELS).write_bytes(idx(labels))
    with Path("run/metrics.csv").open("a") as file:
        file.write("3,42,0.")
    assert train(data.rename("moved"), *resume, "--rounds", 4) == 0
    assert metrics("run")[:2] == before
    assert [row["round"] for row in metrics("run")] == [1, 2, 3, 4]
    assert_model_matches_last_row("run")
    max(Path("run/checkpoints").iterdir()).write_text("damaged")
    assert "checkpoint-000004.zip is damaged" in refusal(capsys, "moved", *resume, "--rounds", 5)


@pytest.mark.parametrize("name", ["metrics.csv", "model.keras", "run.json"])
def test_resuming_overwrites_no_other_files(
    capsys: pytest.CaptureFixture[str], data: Path, name: str
) -> None:
    Path(name).write_text("earlier")
    assert "Cannot resume" in refusal(capsys, data, "--out", ".", "--resume")
    assert Path(name).read_text() == "earlier"

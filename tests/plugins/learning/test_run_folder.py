import concurrent.futures
import errno
import signal
from pathlib import Path

import pytest

from fedplug_learning.command.frameworks import start_frameworks
from tests.plugins.learning.helpers import (
    SMALL,
    assert_model_matches_last_row,
    metrics,
    refusal,
    train,
)


@pytest.mark.parametrize("name", ["metrics.csv", "model.keras", "learning_curve.png", "run.json"])
def test_an_earlier_run_is_kept(capsys: pytest.CaptureFixture[str], name: str) -> None:
    Path(name).write_text("earlier")
    assert "another run" in refusal(capsys, "--out", ".")
    assert Path(name).read_text() == "earlier"


@pytest.mark.parametrize(
    "out", ["file", "file/run", "new/" + "x" * 300], ids=["file", "in a file", "long"]
)
def test_out_must_be_a_folder_that_can_be_made(
    capsys: pytest.CaptureFixture[str], out: str
) -> None:
    Path("file").touch()
    assert "--out" in refusal(capsys, "--out", out)


def test_a_refusal_keeps_a_folder_that_was_there(capsys: pytest.CaptureFixture[str]) -> None:
    Path("empty").mkdir()
    refusal(capsys, "absent", "--out", "empty")


def test_one_of_several_racing_runs_wins(data: Path) -> None:
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda _: train(data, *SMALL, "--out", "run"), range(4))
    assert sorted(statuses) == [0, 1, 1, 1]
    assert len(metrics("run")) == 2
    assert_model_matches_last_row("run")


def test_each_run_without_out_has_a_new_folder(data: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("time.strftime", lambda *_: "same-second")
    assert [train(data, *SMALL) for _ in range(2)] == [0, 0]
    assert len(list(Path("runs").glob("*/model.keras"))) == 2


def test_a_failed_save_leaves_no_part_of_a_model(
    capsys: pytest.CaptureFixture[str], data: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def fill_the_disk(_: object, path: Path) -> None:
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left")

    start_frameworks()
    monkeypatch.setattr("keras.Model.save", fill_the_disk)
    assert train(data, *SMALL, "--out", "run") == 1
    assert "model.keras: No space left" in capsys.readouterr().err
    assert sorted(path.name for path in Path("run").iterdir()) == [
        "checkpoints",
        "metrics.csv",
        "run.json",
    ]


def test_a_signal_during_the_save_waits_for_it(data: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("os.fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    assert train(data, *SMALL, "--out", "run") == 128 + signal.SIGTERM
    assert_model_matches_last_row("run")

from pathlib import Path

import numpy as np
import pytest

from fedplug_learning.command.frameworks import start_frameworks
from tests.plugins.learning.helpers import (
    SMALL,
    assert_model_matches_last_row,
    metrics,
    refusal,
    train,
)


def test_a_run_learns_and_saves_what_it_reports(
    capsys: pytest.CaptureFixture[str], data: Path
) -> None:
    assert train(data, *SMALL, "--hidden", "8, 6", "--rounds", 20, "--out", "[red]run") == 0
    rows = metrics("[red]run")
    assert [row["round"] for row in rows] == list(range(1, 21))
    assert {row["examples"] for row in rows} == {42}
    assert rows[-1]["test_accuracy"] == 1
    assert_model_matches_last_row("[red]run")
    printed = capsys.readouterr().out
    for expected in ("15-8-6-3", "cohort 4", "20/20", "100.00%", "[red]run"):
        assert expected in printed


def test_the_seed_decides_the_metrics_and_the_strategy_does_not(data: Path) -> None:
    runs = {"first": (), "again": (), "seed": ("--seed", 1), "plain": ("--strategy", "reference")}
    for name, options in runs.items():
        assert train(data, *SMALL, "--cohort", 3, *options, "--out", name) == 0
    assert metrics("again") == metrics("first") != metrics("seed")
    assert metrics("plain") == [pytest.approx(row, abs=1e-5) for row in metrics("first")]


def test_clients_are_weighted_by_their_examples(data: Path) -> None:
    """One step on each of several unequal clients then equals one step on all the examples."""
    for clients in (1, 30):
        options = ("--clients", clients, "--cohort", clients, "--batch", 42, "--rate", 1)
        assert train(data, *SMALL, *options, "--out", clients) == 0
    assert metrics("30") == [pytest.approx(row, abs=1e-5) for row in metrics("1")]


def test_synthetic_data_is_learnt_on_a_terminal(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert train("--rounds", 20, "--out", "run") == 0
    assert metrics("run")[-1]["test_accuracy"] > 0.8
    assert "━" in capsys.readouterr().out


def test_divergence_is_an_error(capsys: pytest.CaptureFixture[str], data: Path) -> None:
    assert "diverged in round 1" in refusal(capsys, data, *SMALL, "--hidden", 8, "--rate", 1e30)


def test_a_round_with_no_examples_changes_nothing() -> None:
    """The command gives every client an example, so only the library can show this."""
    start_frameworks()
    from fedplug_learning.algorithms.fed_avg import fed_avg_round
    from fedplug_learning.models.dense import dense_classifier
    from fedplug_learning.models.functional import functional_model_from_keras

    model = functional_model_from_keras(dense_classifier(15, (), 3, np.random.default_rng(0)))
    run_round = fed_avg_round(model, rate=0.1)
    empty_batch = (np.zeros((0, 15), np.float32), np.zeros(0, np.int32))
    for cohort in ([], [[], []], [[empty_batch]]):
        weights, loss, examples = run_round(model.initial_weights, cohort)
        np.testing.assert_equal(weights, model.initial_weights)
        assert (loss, examples) == (0, 0)

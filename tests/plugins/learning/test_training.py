import json
import pickle
from pathlib import Path

import pytest

import fedplug as fp
from fedplug.extend import Pack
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
    assert metrics("30") == [pytest.approx(row | {"clients": 30}, abs=1e-5) for row in metrics("1")]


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


def test_one_step_of_fedavg_is_fedsgd(data: Path) -> None:
    for name in ("FedAvg", "fed_sgd"):
        assert train(data, *SMALL, "--batch", 42, "--algorithm", name, "--out", name) == 0
    assert metrics("fed_sgd") == [pytest.approx(row, abs=1e-5) for row in metrics("FedAvg")]


def test_a_pack_s_intrinsic_aggregates(data: Path) -> None:
    pack = Pack("acme", api=1)

    @pack.kernel("T -> T")
    def zeros(xp, value):
        return value * 0

    @pack.intrinsic("{T}@CLIENTS -> T@SERVER")
    def standstill(value):
        return fp.federated_sum(fp.federated_map(zeros, value))

    options = ("--aggregator", "acme/standstill", "--split", "shards:1", "--out", "run")
    with fp.testing.plugins(pack):
        assert train(data, *SMALL, *options) == 0
    first, second = metrics("run")
    assert first["test_loss"] == second["test_loss"]


def test_a_private_run_is_unpredictable_and_accounts_for_poisson_sampling(
    capsys: pytest.CaptureFixture[str],
    data: Path,
    monkeypatch: pytest.MonkeyPatch,
    caplog: pytest.LogCaptureFixture,
) -> None:
    caplog.set_level("DEBUG", "fedplug.compiled")
    dp = pytest.importorskip("dp_accounting")
    monkeypatch.setenv("FEDPLUG_SEED", "1")
    options = ("--cohort", 1, "--rounds", 40, "--dp-noise", 2, "--dp-clip", 0.1)
    assert [train(data, *SMALL, *options, "--out", name) for name in "ab"] == [0, 0]
    sizes = [record.args[0] for record in caplog.records if "A stage runs" in record.msg]
    first, second = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]
    assert {name for row in metrics("a") for name in row} == {"round", "test_loss", "test_accuracy"}
    assert first != second
    assert {0, 1, 2} <= {*first, *second}
    event = dp.PoissonSampledDpEvent(1 / 4, dp.GaussianDpEvent(2))
    expected = dp.rdp.RdpAccountant().compose(event, 40).get_epsilon(1e-5)
    assert json.loads(Path("a/privacy.json").read_text())["epsilon"] == pytest.approx(expected)
    assert f"epsilon {expected:.4g} at delta 1e-05" in capsys.readouterr().out


def test_a_model_from_a_file_is_trained(data: Path) -> None:
    start_frameworks()
    import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    body = [layers.Flatten(), layers.BatchNormalization(), layers.Dense(3, "softmax")]
    keras.Sequential([keras.Input((3, 5, 1)), *body]).save("own.keras")
    assert train(data, "--clients", 2, "--rounds", 30, "--model", "own.keras", "--out", "run") == 0
    assert metrics("run")[-1]["test_accuracy"] > 0.9
    assert_model_matches_last_row("run")


def test_a_model_that_is_unsafe_or_does_not_fit_is_refused(
    capsys: pytest.CaptureFixture[str], data: Path
) -> None:
    start_frameworks()
    import keras

    cases = {
        "holds code": (15, keras.layers.Lambda(lambda x: x[:, :3])),
        "shape (14,)": (14, keras.layers.Dense(3)),
        "2 outputs": (15, keras.layers.Dense(2)),
    }
    for complaint, (width, layer) in cases.items():
        keras.Sequential([keras.Input((width,)), layer]).save("own.keras")
        assert complaint in refusal(capsys, data, "--model", "own.keras")
    Path("own.keras").write_bytes(pickle.dumps([]))
    assert "not a whole .keras file" in refusal(capsys, data, "--model", "own.keras")

from pathlib import Path

import pytest

from tests.plugins.learning.helpers import refusal


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *((option, "0") for option in ("--clients", "--cohort", "--batch", "--rounds")),
        *(("--rate", rate) for rate in ("0", "-1", "nan", "inf", "1e39", "1e-60", "fast")),
        *(("--hidden", sizes) for sizes in ("0", "-3", "2,,2", "2,", "2.5", "a", "2 2", "9" * 15)),
        ("--cohort", "31"),
        ("--rounds", "1.5"),
        ("--seed", "-1"),
        *(("--split", how) for how in ("odd", "shards:0", "shards:1.5", "dirichlet:-1")),
        *((option, "absent") for option in ("--algorithm", "--aggregator", "--model")),
        *((option, "0") for option in ("--dp-noise", "--server-rate")),
        # Each of these needs another option.
        *((option, "0.5") for option in ("--dp-clip", "--dp-delta", "--proximal")),
        *((option, "a") for option in ("--client-column", "--label-column", "--ignore-column")),
    ],
)
def test_an_impossible_option_is_named(
    capsys: pytest.CaptureFixture[str], option: str, value: str
) -> None:
    assert option in refusal(capsys, option, value, "--out", "new/run")


def test_more_clients_than_examples(capsys: pytest.CaptureFixture[str], data: Path) -> None:
    assert "at most 42 clients" in refusal(capsys, data, "--clients", 43)


def test_more_clients_than_memory(capsys: pytest.CaptureFixture[str]) -> None:
    assert "fewer clients" in refusal(capsys, "--clients", 10**15)


def test_the_strategy_comes_from_the_option_then_the_environment(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("FEDPLUG_STRATEGY", "inherited")
    assert "'inherited'" in refusal(capsys)
    assert "'given'" in refusal(capsys, "--strategy", "given")

import pytest

import fedplug as fp
from fedplug.cli import main
from tests.helpers import federated


@pytest.fixture
def opt(tmp_path, monkeypatch, capsys):
    @federated("{int32}@CLIENTS")
    def total(x):
        fp.federated_max(x)
        return fp.federated_sum(x)

    monkeypatch.chdir(tmp_path)
    fp.save(total, "total.pb")
    return lambda *options: (main(["opt", "total.pb", *options]), *capsys.readouterr())


def test_it_prints_the_result(opt):
    status, out, _ = opt("-p", "remove-unused-locals")
    assert status == 0
    assert "federated_sum" in out
    assert "federated_max" not in out


def test_it_saves_a_program_that_runs(opt):
    assert opt("-p", "remove-unused-locals", "-p", "lower-intrinsics", "-o", "out.pb") == (
        0,
        "",
        "",
    )
    lowered = fp.load("out.pb")
    assert "federated_aggregate" in str(lowered.ir)
    assert lowered([1, 2, 3]) == 6


def test_it_prints_after_each_pass_in_the_order_given(opt):
    passes = ["lower-intrinsics", "remove-unused-locals", "lower-intrinsics"]
    _, out, _ = opt(*(f"-p{name}" for name in passes), "--print-after-all")
    assert [line for line in out.splitlines() if line.startswith("#")] == [
        "# After lower-intrinsics",
        "# After remove-unused-locals",
        "# After lower-intrinsics (no change)",
    ]


def test_a_pass_takes_options(opt):
    _, out, _ = opt("-p", "split-by-intrinsic:uris=federated_sum,federated_max")
    assert "\n  before=(" in out
    assert "federated_" not in out


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ("inline-local", "Did you mean 'inline-locals'"),
        ("inline-locals:depth=2", "option 'depth'"),
        ("inline-locals:depth", "OPTION=VALUE"),
        ("split-by-intrinsic:uris=federated_sum", "Only a function can be saved"),
    ],
)
def test_a_refusal_writes_nothing(opt, tmp_path, chosen, message):
    status, out, err = opt("-p", chosen, "-o", "out.pb")
    assert (status, out) == (1, "")
    assert message in err
    assert not (tmp_path / "out.pb").exists()

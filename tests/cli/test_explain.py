import pytest

import fedplug as fp
from fedplug.cli import main
from tests.helpers import federated


@pytest.fixture
def explain(tmp_path, capsys):
    path = str(tmp_path / "mean.pb")
    fp.save(federated("{float32[4]}@CLIENTS")(lambda x: fp.federated_mean(x)), path)
    return lambda *options: (main(["explain", path, *options]), *capsys.readouterr())


def test_it_explains_the_default_strategy(explain):
    status, out, _ = explain()
    assert status == 0
    assert "Strategy: compiled\n" in out
    assert "  fuse-client-stages\n" in out
    assert "Each client sends 16 bytes\n" in out


def test_the_number_of_clients_settles_the_mode(explain):
    assert "  vectorised or interpreted: " in explain()[1]
    assert "  vectorised: its kernels are element-wise\n" in explain("--num-clients", "100")[1]


def test_it_explains_another_strategy(explain):
    assert "interpreted: it runs one client at a time" in explain("--strategy", "reference")[1]
    status, _, err = explain("--strategy", "referense")
    assert status == 1
    assert "Did you mean 'reference'?" in err


def test_a_profile_sets_the_deployment(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fedplug.toml").write_text("[profiles.big]\nnum_clients = 1234")
    fp.save(federated("{int32}@CLIENTS")(fp.federated_sum), "sum.pb")
    assert main(["explain", "sum.pb", "--profile", "big"]) == 0
    assert "Clients: 1,234" in capsys.readouterr().out

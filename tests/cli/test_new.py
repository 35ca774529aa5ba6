import re

import pytest

from fedplug.cli import main
from tests.examples.installing import install, run_tests
from tests.helpers import run_python


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_pack_installs_and_passes_its_own_tests(tmp_path, capsys):
    assert main(["new", "acme-stats"]) == 0
    assert "cd acme-stats" in capsys.readouterr().out
    project = tmp_path / "acme-stats"
    environment = install(project, tmp_path / "site")
    assert "2 passed" in run_tests(project, environment)
    [example] = re.findall(r"```python\n(.*?)```", (project / "README.md").read_text(), re.S)
    owner = "print(fp.extend.registry().intrinsics.owner('acme-stats/federated_range'))"
    assert run_python(example + owner, env=environment) == "acme_stats (from acme-stats 0.1.0)\n"


def test_it_can_be_written_elsewhere(tmp_path):
    assert main(["new", "acme.stats2", "--directory", "my/packs"]) == 0
    assert (tmp_path / "my/packs/acme.stats2/src/acme_stats2/__init__.py").is_file()


@pytest.mark.parametrize(
    "name",
    ["", "a b", "a\n", "a" * 65, *"1st ../up a/b a- a--b Acme é class json fedplug-passes".split()],
)
def test_a_bad_name_is_refused(name, tmp_path, capsys):
    assert main(["new", name]) == 1
    assert "cannot name a pack" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "make", [lambda p: p.mkdir(), lambda p: p.touch(), lambda p: p.symlink_to("nowhere")]
)
def test_nothing_is_overwritten(make, tmp_path, capsys):
    make(tmp_path / "acme")
    assert main(["new", "acme"]) == 1
    assert "already exists" in capsys.readouterr().err
    assert list(tmp_path.rglob("*")) == [tmp_path / "acme"]

import runpy

import pytest

import fedplug as fp
from examples.threads_strategy import Threads, pack
from tests.conformance.check import CASES, check
from tests.examples.installing import EXAMPLES

SOURCE = EXAMPLES / "threads_strategy.py"


def test_it_is_short_and_runs(capsys):
    assert len(SOURCE.read_text().splitlines()) < 60
    runpy.run_path(str(SOURCE), run_name="__main__")
    assert capsys.readouterr().out == "3.0\n"


@pytest.mark.parametrize("shards", [1, 3, 20])
def test_it_keeps_the_laws(shards):
    fp.testing.check_strategy(Threads, shards=shards)


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_five_methods_are_enough_for_every_conformance_case(case):
    with fp.testing.plugins(pack):
        check(case, "example.threads")

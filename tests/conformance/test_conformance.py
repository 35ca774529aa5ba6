import pytest

from tests.conformance.check import CASES, check

DEPLOYMENTS = {
    "reference": {"strategy": "reference"},
    "compiled": {"strategy": "compiled"},
    "composing": {"strategy": "composing", "shards": 7, "child": "reference"},
    "jit": {"strategy": "compiled", "jit": True, "shards": 1},
}


def test_the_cases_are_there():
    assert len(CASES) > 50


@pytest.mark.parametrize("deployment", DEPLOYMENTS)
@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_a_program_saved_by_tff_gives_tffs_answers(case, deployment):
    check(case, **DEPLOYMENTS[deployment])

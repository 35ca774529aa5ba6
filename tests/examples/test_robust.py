import json

import numpy as np
import pytest

import fedplug as fp
from tests.examples.installing import EXAMPLES, install, run_tests
from tests.helpers import run_python

PROJECT = EXAMPLES / "fedplug-robust"
VALUES = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return install(PROJECT, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def session(environment, tmp_path_factory):
    """What a process that has the pack computed, and the program that it saved."""
    folder = tmp_path_factory.mktemp("work")
    script = f"""
        import json
        import fedplug as fp
        from fedplug_robust import federated_median

        values, spec = {VALUES.tolist()}, fp.parse_type("{{float32[3]}}@CLIENTS")
        median = fp.federated_computation(federated_median, spec)
        mean = fp.federated_computation(fp.federated_mean, spec)
        fp.save(median, "median.pb")
        plugins = fp.extend.registry()
        found = {{"owner": plugins.intrinsics.owner(federated_median.uri).distribution}}
        for strategy in plugins.strategies:
            with fp.deployment(strategy=strategy):
                found[strategy] = [fp.load("median.pb")(values).tolist(), mean(values).tolist()]
                with fp.deployment(passes=["+robust/mean-to-median"]):
                    found[strategy].append(mean(values).tolist())
        print(json.dumps(found))
    """
    everywhere = {**environment, "FEDPLUG_DISABLE": ""}
    return json.loads(run_python(script, env=everywhere, cwd=folder)), folder / "median.pb"


def test_pip_makes_it_a_plugin(session):
    assert session[0]["owner"] == "fedplug-robust"


@pytest.mark.parametrize("name", ["reference", "compiled", "composing", "ray"])
def test_the_median_is_numpys_and_a_mean_changes_only_under_the_pass(session, name):
    median, mean, rewritten = session[0][name]
    np.testing.assert_allclose(median, np.median(VALUES, axis=0), atol=1e-6)
    np.testing.assert_allclose(mean, np.mean(VALUES, axis=0), atol=1e-6)
    assert rewritten == median


def test_without_the_pack_its_program_names_the_uri(session):
    with pytest.raises(ValueError, match="robust/federated_median"):
        fp.load(session[1])(VALUES)


def test_it_passes_its_own_tests(environment):
    assert " passed" in run_tests(PROJECT, environment)

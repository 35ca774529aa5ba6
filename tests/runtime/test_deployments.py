from pathlib import Path

import numpy as np
import pytest

import fedplug as fp
from fedplug.extend import Pack, current_draws, registry
from tests.helpers import federated


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Adds strategies that note their starts and ends, and an intrinsic that draws a key."""
    monkeypatch.chdir(tmp_path)
    events, pack = [], Pack("acme", api=1)

    class Noting(registry().strategies["reference"].load()):
        def __init__(self, lanes=1, shards=None):
            events.append({"lanes": lanes, "shards": shards})

        async def close(self):
            events.append("closed")

    pack.strategy("noting", Noting)
    pack.strategy("open", lambda **options: events.append(options) or Noting.__base__())
    pack.strategy("absent", "no_such_module:Strategy")
    pack.declare("key", "int32 -> uint64[2]")
    pack.implementation("acme/key")(lambda context, _: current_draws().root())
    with fp.testing.plugins(pack):
        yield events


def total():
    return federated("{int32}@CLIENTS")(fp.federated_sum)([1, 2, 3])


def key():
    node = fp.ir.Intrinsic("acme/key", fp.parse_type("int32 -> uint64[2]"))
    return tuple(fp.Computation.from_ir(node)(0))


def test_a_strategy_is_shared_with_inner_deployments_and_closed_however_the_block_ends(log):
    def fail():
        with fp.deployment(strategy="noting", lanes=2), fp.deployment(seed=np.int64(1)):
            raise KeyError(total())

    with pytest.raises(KeyError, match="6"):
        fail()
    assert log == [{"lanes": 2, "shards": None}, "closed"]


def test_outside_any_deployment_a_strategy_starts_once_for_each_set_of_options(log, monkeypatch):
    Path("fedplug.toml").write_text('strategy = "noting"\nlanes = 2')
    assert [total(), total()] == [6, 6]
    monkeypatch.setenv("FEDPLUG_SEED", "1")
    assert total() == 6
    monkeypatch.setenv("FEDPLUG_SHARDS", "3")
    assert total() == 6
    assert log == [{"lanes": 2, "shards": None}, {"lanes": 2, "shards": 3}]


def test_options_beside_a_strategy_are_for_it_alone(log):
    Path("fedplug.toml").write_text('strategy = "compiled"\nshards = 2\njit = false')
    with fp.deployment(strategy="reference"):
        assert total() == 6
    with fp.deployment(shards=3), fp.deployment(strategy="noting"):
        assert log == [{"lanes": 1, "shards": None}]


def test_other_options_go_to_whichever_strategy_takes_them(log, monkeypatch):
    Path("fedplug.toml").write_text("lanes = 5")
    monkeypatch.setenv("FEDPLUG_SHARDS", "2")
    for strategy in ("reference", "compiled", "noting", "open"):
        with fp.deployment(strategy=strategy):
            assert total() == 6
    fp.create_executor(strategy="reference")
    assert log == [{"lanes": 5, "shards": 2}, "closed", {}]


def test_a_strategy_may_take_any_option(log, monkeypatch):
    monkeypatch.setenv("FEDPLUG_COLOUR", "red")
    with fp.deployment(strategy="open", shards=2):
        assert log == [{"colour": "red", "shards": 2}]


@pytest.mark.parametrize(
    ("keywords", "kind", "message"),
    [
        ({"strategy": "refrence"}, ValueError, "Did you mean 'reference'"),
        ({"strategy": "reference", "shards": 2}, ValueError, "'reference' has no option 'shards'"),
        ({"num_client": 2}, ValueError, "Did you mean 'num_clients'"),
        ({"passes": ["dedupe-calls"]}, ValueError, r'write "\+dedupe-calls"'),
        ({"num_clients": -1}, ValueError, "cannot be negative"),
        ({"seed": "1"}, TypeError, "`seed` must be an integer"),
        ({"seed": True}, TypeError, "`seed` must be an integer"),
        ({"disable": [1]}, TypeError, "`disable` must be a list"),
    ],
)
def test_a_faulty_keyword_is_refused_on_entry(keywords, kind, message):
    with pytest.raises(kind, match=message), fp.deployment(**keywords):
        pass
    assert total() == 6


def test_a_seed_gives_the_same_draws_from_every_source(monkeypatch):
    with fp.deployment(seed=7):
        first = key()
        with fp.deployment(strategy="reference"):
            expected = [first, key()]
    assert expected[0] != expected[1]
    Path("fedplug.toml").write_text("[profiles.fixed]\nseed = 7")
    for _ in range(2):
        with fp.deployment(profile="fixed"):
            assert [key(), key()] == expected
    monkeypatch.setenv("FEDPLUG_SEED", "7")
    first = key()
    monkeypatch.setenv("UNRELATED", "1")
    assert [first, key()] == expected

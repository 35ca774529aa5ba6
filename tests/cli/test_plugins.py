import json
from pathlib import Path

import pytest

import fedplug as fp
from fedplug.cli import main
from fedplug.extend import Pack, registry
from fedplug.registry.lookup import adding_plugins
from fedplug.registry.reading import Plugin

LIGHT = {"fedplug_intrinsics", "fedplug_passes", "fedplug_strategies"}


@pytest.fixture(autouse=True)
def _without_frameworks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")  # So that it is restored.
    heavy = {plugin.name for plugin in registry().plugins} - LIGHT
    monkeypatch.setenv("FEDPLUG_DISABLE", ",".join(heavy))


@pytest.fixture
def pack():
    pack = Pack("acme", api=1)
    pack.kernel("T -> T", name="local")(lambda xp, x: x)
    pack.intrinsic("T -> T", name="lowered")(lambda x: x)
    pack.implementation(pack.declare("todo", "T -> T"), "reference")(lambda context, x: x)
    pack.implementation("federated_sum", "compiled")(lambda context, x: x)
    return pack


def plugins(capsys, *arguments, packs=()):
    with fp.testing.plugins(*packs):
        return main(["plugins", *arguments]), capsys.readouterr().out


def test_the_listing_has_owners_and_a_table(capsys, pack):
    status, output = plugins(capsys, packs=[pack])
    lines = {line.split()[0]: line for line in output.splitlines() if line}

    def cell(uri, strategy):
        return lines[uri][lines["intrinsic"].index(strategy) :].split("  ")[0]

    assert status == 0
    assert "\nacme\n  intrinsics       acme/local, acme/lowered, acme/todo\n" in output
    assert lines["fedplug_tensorflow"].endswith("[disabled]")
    assert [cell(f"acme/{name}", "compiled") for name in ("local", "lowered", "todo")] == [
        "kernel",
        "lowering",
        "missing",
    ]
    assert cell("acme/todo", "reference") == "native"
    assert cell("federated_sum", "compiled") == "native (acme)"


def test_json(capsys, pack):
    report = json.loads(plugins(capsys, "--json", "--check", packs=[pack])[1])
    assert (report["api"], report["problems"]) == (1, [])
    assert report["plugins"][0]["distribution"] == "fedplug"
    assert report["plugins"][-1]["intrinsics"] == ["acme/local", "acme/lowered", "acme/todo"]
    assert report["resolution"]["acme/todo"]["reference"] == {"how": "native", "plugin": "acme"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.strategy("s", "no_such_module:S"), "'s' of acme: ModuleNotFoundError"),
        (lambda p: p.export("e", "math:tua"), "'e' of acme: AttributeError"),
        (lambda p: p.backend("b", "math:pi"), "cannot be called"),
        (lambda p: p.strategy("s", dict, passes="dedup-calls"), "Did you mean 'dedupe-calls'"),
        (lambda p: p.implementation("federated_summ")(repr), "Did you mean 'federated_sum'"),
        (lambda p: p.implementation("acme/todo", "refrence")(repr), "Did you mean 'reference'"),
        (lambda p: p.strategy("reference", dict), "both fedplug_strategies (from fedplug"),
        (lambda p: p.command("run", repr), "A built-in command has that name"),
        (lambda _: Path("fedplug.toml").write_text("[profiles.x]\nsead = 1"), "[profiles.x]"),
    ],
)
def test_check_finds_a_fault_that_does_not_stop_the_listing(capsys, pack, spoil, message):
    spoil(pack)
    assert plugins(capsys, packs=[pack])[0] == 0
    status, output = plugins(capsys, "--check", packs=[pack])
    [line] = output.splitlines()
    assert status == 1
    assert message in line


def test_check_finds_bad_option_values_and_starts_nothing(capsys, monkeypatch, pack):
    pack.strategy("costly", lambda: pytest.fail("It was started."))
    monkeypatch.setattr("fedplug_ray.cluster.connect", pytest.fail)
    monkeypatch.setenv("FEDPLUG_DISABLE", "fedplug_jax,fedplug_learning,fedplug_tensorflow")
    Path("fedplug.toml").write_text("""
        [profiles]
        flat = {strategy = "compiled", shards = 0}
        nested = {strategy = "composing", child = {strategy = "ray", retries = -1}}
        good = {strategy = "ray", child = "costly"}
        other = {strategy = "costly"}
    """)
    status, output = plugins(capsys, "--check", packs=[pack])
    flat, nested = output.splitlines()
    assert status == 1
    assert "`shards` must be a positive integer" in flat
    assert "[profiles.flat]" in flat
    assert "`retries` must be" in nested


def test_check_passes_once_a_broken_plugin_is_disabled(capsys):
    with adding_plugins([Plugin("bad", "bad-dist", "2.0", error="It fell over.")]):
        expected = "The plugin bad (from bad-dist 2.0) is broken. It fell over.\n"
        assert plugins(capsys, "--check") == (1, expected)
        with fp.deployment(disable=[*registry().disable, "bad-dist"]):
            assert plugins(capsys, "--check")[0] == 0

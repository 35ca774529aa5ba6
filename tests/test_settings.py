"""Where settings come from: keywords, then variables, then a profile, then the file's top."""

from pathlib import Path

import pytest

import fedplug as fp
from fedplug.settings import current_settings
from tests.helpers import federated

FILE = """\
strategy = "reference"
seed = 1
num_clients = 2  # Zoë's laptop

[profiles.big]
strategy = "compiled"
shards = 3
seed = 2
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, encoding="utf-8", name="fedplug.toml"):
    Path(name).write_bytes(text.encode(encoding))


def count_clients():
    one = fp.federated_computation(lambda: fp.federated_sum(fp.federated_value(1, fp.CLIENTS)))
    return one()


def chosen(**keywords):
    with fp.deployment(**keywords):
        settings = current_settings()
    return settings.strategy, settings.seed, settings.num_clients, settings.options


def test_precedence(monkeypatch):
    assert chosen() == ("compiled", None, None, {})
    write(FILE)
    assert chosen() == ("reference", 1, 2, {})
    assert chosen(profile="big") == ("compiled", 2, 2, {"shards": 3})
    monkeypatch.setenv("FEDPLUG_PROFILE", "big")
    monkeypatch.setenv("FEDPLUG_SEED", "3")
    monkeypatch.setenv("FEDPLUG_SHARDS", "4")
    assert chosen() == ("compiled", 3, 2, {"shards": 4})
    assert chosen(seed=0, shards=5) == ("compiled", 0, 2, {"shards": 5})


def test_a_profile_replaces_another_but_not_an_enclosing_keyword():
    write(FILE + "[profiles.small]\nnum_clients = 1\n")
    with fp.deployment(profile="big", seed=9):
        assert chosen(profile="small") == ("reference", 9, 1, {})


def test_every_call_sees_the_latest_file_and_variables(monkeypatch):
    for count in (2, 3):
        write(f"num_clients = {count}")
        assert count_clients() == count
    monkeypatch.setenv("FEDPLUG_NUM_CLIENTS", "4")
    assert count_clients() == 4
    monkeypatch.setenv("FEDPLUG_NUM_CLIENTS", " ")
    assert count_clients() == 3


def test_a_file_as_windows_saves_it():
    write(FILE.replace("\n", "\r\n"), "utf-8-sig")
    assert chosen(profile="big") == ("compiled", 2, 2, {"shards": 3})
    write(FILE, "utf-16")
    with pytest.raises(ValueError, match=r"fedplug\.toml is not in UTF-8"):
        chosen()


def test_a_variable_names_another_file(monkeypatch):
    write("num_clients = 2")
    monkeypatch.setenv("FEDPLUG_CONFIG", "other.toml")
    with pytest.raises(FileNotFoundError, match=r"other\.toml, which FEDPLUG_CONFIG names"):
        count_clients()
    write("num_clients = 7", name="other.toml")
    assert count_clients() == 7


@pytest.mark.parametrize("text", ["a,b", "a b", " a, b ", '["a", "b"]'])
def test_a_list_in_a_variable(monkeypatch, text):
    monkeypatch.setenv("FEDPLUG_DISABLE", text)
    assert current_settings().disable == ("a", "b")


@pytest.mark.parametrize(
    ("text", "value"), [("4", 4), ("0.5", 0.5), ("False", False), ("a:1", "a:1"), ('"4"', "4")]
)
def test_an_option_in_a_variable(monkeypatch, text, value):
    monkeypatch.setenv("FEDPLUG_SOME_OPTION", text)
    assert repr(current_settings().options["some_option"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('stratgy = "reference"', "`stratgy` in fedplug.toml .* Did you mean 'strategy'"),
        ("shard = 2", "`shard` in fedplug.toml .* Did you mean 'shards'"),
        ("num-clients = 2", "Did you mean 'num_clients'"),
        ('strategy = "reference"\nshards = 2', "`shards` .* of the strategy 'reference'"),
        ('strategy = "compield"', "`strategy` in fedplug.toml: .* Did you mean 'compiled'"),
        ('passes = ["+dedup-calls"]', "`passes` in fedplug.toml: .* Did you mean 'dedupe-calls'"),
        ('disable = ["federated_colect"]', "`disable` in fedplug.toml: .* 'federated_collect'"),
        ("[profile.big]\nseed = 1", r"`profile` in fedplug.toml .* \[profiles.NAME\]"),
        ("[profiles]\nseed = 1", "In fedplug.toml, each profile must be a table"),
        ("[profiles.big]\nseed = true", r"`seed` in \[profiles.big\] of .* must be an integer"),
        ("seed = -1", "`seed` in fedplug.toml cannot be negative"),
        ("seed = 1\nstrategy = reference", "fedplug.toml is not valid TOML: .*line 2"),
        ("shards = 0", "was given `shards` in fedplug.toml"),
    ],
)
def test_a_fault_in_the_file_is_named(text, message):
    total = federated("{int32}@CLIENTS")(fp.federated_sum)
    write(text)
    for attempt in (chosen, lambda: total([1])):
        with pytest.raises(ValueError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("FEDPLUG_STRATEGI", "reference", "FEDPLUG_STRATEGI .* Did you mean FEDPLUG_STRATEGY"),
        ("FEDPLUG_SHARD", "2", "FEDPLUG_SHARD .* Did you mean FEDPLUG_SHARDS"),
        ("FEDPLUG_PROFIL", "big", "Did you mean FEDPLUG_PROFILE"),
        ("FEDPLUG_STRATEGY", "refrence", "FEDPLUG_STRATEGY: .* Did you mean 'reference'"),
        ("FEDPLUG_SEED", "1.5", "FEDPLUG_SEED must be an integer"),
        ("FEDPLUG_PROFILE", "bug", "fedplug.toml has no profile 'bug'.*FEDPLUG_PROFILE.*'big'"),
    ],
)
def test_a_fault_in_a_variable_is_named(monkeypatch, name, text, message):
    write(FILE)
    monkeypatch.setenv(name, text)
    with pytest.raises(ValueError, match=message):
        count_clients()


def test_a_profile_needs_a_file():
    with pytest.raises(ValueError, match=r"no fedplug\.toml in this directory"):
        chosen(profile="big")


def test_a_misspelt_setting_is_not_taken_for_another_strategys_option():
    write('strategy = "compiled"\nsead = 1')
    with pytest.raises(ValueError, match="Did you mean 'seed'"):
        chosen(strategy="reference")

import warnings

import pytest

import fedplug as fp
from fedplug.cli import main
from fedplug.extend import Pack


@pytest.fixture(autouse=True)
def _commands():
    def greet(name: str, times: int = 1):
        warnings.warn("first\nsecond", stacklevel=1)
        print(f"Hello, {name}." * times)

    def fail(kind: str):
        raise {"value": ValueError("one\ntwo"), "key": KeyError("k"), "stop": KeyboardInterrupt}[
            kind
        ]

    pack = Pack("acme", api=1)
    pack.command("greet", greet)
    pack.command("fail", fail)
    pack.command("heavy", "no_such_module:main", summary="Weighs a lot.")
    with fp.testing.plugins(pack):
        yield


def test_help_lists_every_command_and_imports_none(capsys):
    assert main([]) == 0
    output = capsys.readouterr().out
    for word in ["run", "show", "opt", "explain", "plugins", "new", "train", "Weighs a lot."]:
        assert f" {word} " in output


def test_the_version_is_shown(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"fedplug {fp.__version__}\n"


def test_a_plugins_command_runs_and_a_warning_is_one_line(capsys):
    assert main(["greet", "Ann", "--times", "2"]) == 0
    assert capsys.readouterr() == ("Hello, Ann.Hello, Ann.\n", "warning: first second\n")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("plugin", 1, "Did you mean 'plugins'"),
        ("great", 1, "Did you mean 'greet'?"),
        ("--verbose", 2, "--verbose"),
        ("greet", 2, "Missing argument"),
        ("greet Ann --times many", 2, "--times"),
        ("fail value", 1, "error: one two"),
        ("fail key", 1, "KeyError: 'k'"),
        ("heavy", 1, "No module named 'no_such_module'"),
    ],
)
def test_a_failure_is_one_line(capsys, arguments, status, message):
    assert main(arguments.split()) == status
    output, errors = capsys.readouterr()
    [line] = errors.splitlines()
    assert (output, line[:7]) == ("", "error: ")
    assert message in line


def test_an_interruption_has_the_usual_status():
    assert main(["fail", "stop"]) == 130


def test_a_variable_brings_back_the_traceback(monkeypatch):
    monkeypatch.setenv("FEDPLUG_TRACEBACK", "1")
    with pytest.raises(KeyError):
        main(["fail", "key"])

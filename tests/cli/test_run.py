import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import fedplug as fp
from fedplug.cli import main
from tests.helpers import federated


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")  # So that it is restored.
    fp.save(federated("{float32}@CLIENTS")(fp.federated_mean), "mean.pb")
    count = fp.federated_computation(lambda: fp.federated_sum(fp.federated_value(1, fp.CLIENTS)))
    fp.save(count, "count.pb")


def run(capsys, arguments, content=None):
    if content is not None:
        Path("arg.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments += " --arg arg.json"
    return main(["run", *arguments.split()]), *capsys.readouterr()


def echo(capsys, notation, text):
    fp.save(federated(notation)(lambda x: x), "echo.pb")
    return run(capsys, "echo.pb", text)


@pytest.mark.parametrize(
    ("notation", "text"),
    [
        ("float32[5]", '[0.1, -0.0, "nan", "inf", "-inf"]'),
        ("<float64,float16,bfloat16>", "[0.1234567890123456, 0.1, 1.5]"),
        ("<uint64[2],int64>", "[[18446744073709551615, 1], -9223372036854775807]"),
        ("{uint64}@CLIENTS", "[1, 18446744073709551615]"),
        ("complex64[1]", '[{"re": 0.1, "im": "-inf"}]'),
        ("string[4]", r'["inf", "\u00e9", "a\u0000", "\udcff"]'),
        ("<string,bool>", r'["a\u0000", true]'),
        ("<int32[?,3],string[2,0],float32[?]>", '[{"shape": [0, 3]}, {"shape": [2, 0]}, []]'),
        ("<re=int32,shape=int32[1]>@SERVER", '{"re": 1, "shape": [0]}'),
        ("<a=int32,<>>", "[1, []]"),
        ("{<x=float32[?,1]>*}@CLIENTS", '[[{"x": [[1.0], [2.0]]}], []]'),
        ("{int32}@CLIENTS", "[]"),
    ],
)
def test_a_value_comes_back_as_it_was_written(capsys, notation, text):
    assert echo(capsys, notation, text) == (0, text + "\n", "")


@pytest.mark.parametrize("text", ['{"b": "inf", "a": 1}', '[1, "inf"]', "[1.0, Infinity]"])
def test_a_struct_is_an_object_in_any_order_or_a_list(capsys, text):
    assert echo(capsys, "<a=int32,b=float32>", text)[1] == '{"a": 1, "b": "inf"}\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(capsys, encoding):
    assert run(capsys, "mean.pb", "[1,\r\n2]\r\n".encode(encoding)) == (0, "1.5\n", "")


def test_standard_input(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"[1, 2]")))
    assert run(capsys, "mean.pb --arg - --strategy reference") == (0, "1.5\n", "")


def test_options_come_before_the_profile(capsys):
    Path("fedplug.toml").write_text("num_clients = 2\n[profiles.big]\nnum_clients = 9")
    options = ["", "--profile big", "--profile big --num-clients 4"]
    assert [run(capsys, f"count.pb {text}")[1] for text in options] == ["2\n", "9\n", "4\n"]


def assert_refused(outcome, message):
    status, output, errors = outcome
    assert (bool(status), output, errors.count("\n")) == (True, "", 1)
    assert message in errors


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("absent.pb", None, "absent.pb"),
        ("arg.json", "[1, 2]", "Cannot load a program from arg.json"),
        ("sub/mine.py", None, "as in mine:NAME, from the folder sub."),
        ("sub/mine.py:total", None, "as in mine:total, from the folder sub."),
        ("mean.pb", None, "takes an argument of type {float32}@CLIENTS"),
        ("mean.pb --arg absent.json", None, "Cannot read absent.json"),
        ("mean.pb --arg [1,2]", None, "--arg names a JSON file"),
        ("mean.pb", "[1,\n2", "arg.json is not valid JSON: Expecting ',' delimiter: line 2"),
        ("mean.pb", b'["\xe9"]', "arg.json is not valid JSON"),
        ("mean.pb", '[1, "2"]', "In arg.json, for client 1: expected float32"),
        ("mean.pb", "[1, null]", "for client 1"),
        ("mean.pb", "[]", "mean"),
        ("mean.pb --num-clients 3", "[1]", "There are 3 clients"),
        ("mean.pb --strategy refrence", "[1]", "Did you mean 'reference'?"),
        ("mean.pb --profile big", "[1]", "no profile 'big'"),
        ("mean.pb --seed -1", "[1]", "--seed"),
        ("count.pb", None, "Set it with --num-clients"),
        ("count.pb", "1", "takes no argument"),
    ],
)
def test_a_failure_is_one_line(capsys, arguments, content, message):
    assert_refused(run(capsys, arguments, content), message)


@pytest.mark.parametrize(
    ("notation", "text", "message"),
    [
        ("int32", "1.5", "cannot be converted to int32 exactly"),
        ("int64", "9007199254740993.0", "cannot be converted to int64 exactly"),
        ("uint64", "18446744073709551616", "out of range"),
        ("float64[1]", "[-1e400]", "arg.json: -1e400 is out of range"),
        ("int32[?,2]", '{"shape": [1, 2]}', "expected int32[?,2]"),
        ("<a=int32>", '{"a": 1, "a": 2}', "the key 'a' twice"),
        ("<a=int32>", '{"a": 1, "b": 2}', "'b'"),
    ],
)
def test_a_value_is_never_changed_to_fit(capsys, notation, text, message):
    assert_refused(echo(capsys, notation, text), message)


def test_a_payloads_prints_and_failure_stay_off_standard_output(capsys):
    Path("chatty_program.py").write_text(
        "import fedplug as fp\n"
        "@fp.python.computation(int, result_type=int)\n"
        "def invert(x):\n"
        "    share = 6 // int(x)\n"
        "    print('working')\n"
        "    return share\n"
    )
    assert run(capsys, "chatty_program:invert", "2") == (0, "3\n", "working\n")
    assert_refused(run(capsys, "chatty_program:invert", "0"), "ZeroDivisionError")


def test_tensorflow_adds_no_noise_and_follows_the_seed():
    Path("noisy.py").write_text(
        "import fedplug as fp, tensorflow as tf\n"
        "draw = fp.tensorflow.computation(lambda: tf.random.uniform([]))\n"
    )
    script = (
        "from fedplug.cli import main\n"
        "for seed in '112': assert main(['run', 'noisy:draw', '--seed', seed]) == 0"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    first, again, other = map(json.loads, done.stdout.splitlines())
    assert first == again != other


def test_a_name_from_a_file_cannot_steer_the_terminal(capsys):
    fp.save(fp.federated_computation(lambda x: x, {"\x1b[2J": int}), "names.pb")
    assert_refused(run(capsys, "names.pb", "3"), r"expected <\x1b[2J=int32>")


def test_a_module_that_exits_on_import_is_named(capsys):
    Path("leaving.py").write_text("raise SystemExit(0)")
    assert_refused(run(capsys, "leaving:program"), "Cannot import leaving: it exits")

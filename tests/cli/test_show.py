import sys

import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from fedplug.cli import main
from tests.helpers import federated

HOSTILE = '"]-->x<script>&`\n%%{init}%%\x1b'


@pytest.fixture
def show(tmp_path, capsys):
    def show(computation, *options):
        fp.save(computation, tmp_path / "program.pb")
        assert main(["show", str(tmp_path / "program.pb"), *options]) == 0
        return capsys.readouterr().out

    return show


@pytest.fixture
def echo():
    @federated("int32@SERVER")
    def echo(value):
        return fp.federated_sum(fp.federated_broadcast(value))

    return echo


def hostile():
    call = ir.Call(
        ir.Intrinsic(HOSTILE, fp.parse_type("(int32 -> int32)")), ir.Reference(HOSTILE, np.int32)
    )
    return fp.Computation.from_ir(ir.Lambda(HOSTILE, np.int32, call))


def test_each_local_has_a_line_and_a_type(show, echo):
    assert show(echo).splitlines() == [
        "# (int32@SERVER -> int32@SERVER)",
        "(echo_arg: int32@SERVER -> (let",
        "  v0: int32@CLIENTS = federated_broadcast(echo_arg),",
        "  v1: int32@SERVER = federated_sum(v0)",
        "in v1))",
    ]


def test_mermaid_draws_what_crosses_the_network(show, echo):
    assert show(echo, "--format", "mermaid").splitlines() == [
        "flowchart TD",
        "  subgraph SERVER",
        '    n1(["argument"])',
        '    n2["federated_sum"]',
        "  end",
        "  subgraph CLIENTS",
        '    n0["federated_broadcast"]',
        "  end",
        '  n3(["result"])',
        '  n1 ==>|"int32@SERVER"| n0',
        '  n0 ==>|"int32@CLIENTS"| n2',
        '  n2 -->|"int32@SERVER"| n3',
    ]


def test_mermaid_draws_a_captured_input_once_by_its_name(show):
    @federated("{int32}@CLIENTS", "int32")
    def shift(data, offset):
        return fp.federated_map(fp.federated_computation(lambda x: x + offset), data)

    text = show(shift, "--format", "mermaid")
    assert (text.count('"offset"'), text.count('"data"'), text.count("-->")) == (1, 1, 3)


def test_names_stay_text(show):
    diagram = show(hostile(), "--format", "mermaid")
    assert len(diagram.splitlines()) == 6
    assert not any(mark in diagram for mark in ("<", "`", "%", "&", "\x1b"))
    assert "\\n%%{init}%%\\x1b" in show(hostile())
    page = hostile()._repr_html_()
    assert "&lt;script&gt;&amp;" in page
    assert "<script>" not in page


def test_a_notebook_shows_the_type_and_the_ir(echo):
    page = echo._repr_html_()
    assert "echo: (int32@SERVER -&gt; int32@SERVER)" in page
    assert "\n  v1: int32@SERVER = federated_sum(v0)\n" in page


def test_deep_programs_print_in_linear_space(tmp_path, monkeypatch, capsys):
    depth, node = 3000, ir.Reference("x", np.int32)
    for _ in range(depth):
        node = ir.Block([("y", node)], ir.Reference("y", np.int32))
    module = type(sys)("deep")
    module.program = fp.Computation.from_ir(ir.Lambda("x", np.int32, node))
    monkeypatch.setitem(sys.modules, "deep", module)
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["show", "deep:program"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 2 * depth + 2
    assert max(map(len, lines)) < 60
    assert "5,501 more lines" in module.program._repr_html_()


@pytest.fixture
def module_here(tmp_path, monkeypatch):
    (tmp_path / "shown.py").write_text(
        "import fedplug as fp\n"
        "same = fp.federated_computation(lambda x: x, fp.parse_type('int32'))\n"
        "generic = fp.federated_computation(lambda x: x)\n"
    )
    (tmp_path / "junk.pb").write_bytes(b"\xff\xff")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("shown", None)


def test_a_module_is_found_in_the_current_directory(module_here, capsys):
    assert main(["show", "shown:same"]) == 0
    assert capsys.readouterr().out.startswith("# (int32 -> int32)\n")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("shown:sam", "Did you mean 'same'?"),
        ("shown:generic", "is polymorphic"),
        ("shown:fp", "is a module, not a computation"),
        ("not_here:same", "Cannot import not_here"),
        ("missing.pb", "There is no file missing.pb"),
        ("junk.pb", "Cannot load a program from junk.pb"),
    ],
)
def test_a_bad_program_gets_one_line(module_here, capsys, program, message):
    assert main(["show", program]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_an_unsafe_file_needs_trust(tmp_path, capsys):
    import tensorflow as tf

    path = str(tmp_path / "reads.pb")
    fp.save(fp.tensorflow.computation(lambda name: tf.io.read_file(name), str), path)
    assert main(["show", path]) == 1
    assert "load it with --trusted" in capsys.readouterr().err
    assert main(["show", path, "--trusted"]) == 0
    assert "comp#" in capsys.readouterr().out

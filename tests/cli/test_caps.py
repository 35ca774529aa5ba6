"""A command that compiles a file ends before that takes the machine."""

import subprocess
import sys

import pytest

import fedplug as fp
from tests.helpers import federated, tensorflow


def python(*arguments, timeout=120):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout)


def test_a_size_that_a_graph_computes_is_capped(tmp_path):
    import tensorflow as tf

    def reshaped(x):
        ones = tf.fill(tf.constant([3]) * 5, 1)
        return x + tf.reduce_sum(tf.reshape(x, [tf.reduce_sum(ones) - 14]))

    payload = tensorflow("float32")(reshaped).to_proto()
    graph = tf.compat.v1.GraphDef.FromString(payload.tensorflow.graph_def.value)
    [factor] = [node for node in graph.node if node.name.endswith("mul/y")]
    factor.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(2**27))
    payload.tensorflow.graph_def.Pack(graph)
    work = fp.Computation.from_proto(payload)
    path = tmp_path / "tiny.pb"
    fp.save(federated("{float32}@CLIENTS")(lambda x: fp.federated_map(work, x)), path)
    done = python("-m", "fedplug", "explain", path, "--num-clients", 2)
    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()  # TensorFlow's own greetings are hidden.
    assert line.startswith(f"error: Compiling {path} takes more than 512 MiB of memory")


def test_saving_a_zero_that_is_written_out_is_capped(tmp_path):
    fp.save(federated("{float32[200000000]}@CLIENTS")(fp.federated_sum), tmp_path / "tiny.pb")
    options = "-p", "lower-intrinsics", "-o", tmp_path / "out.pb"
    done = python("-m", "fedplug", "opt", tmp_path / "tiny.pb", *options)
    assert done.returncode == 1
    assert "takes more than 512 MiB of memory" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["tiny.pb"]


GREEDY = """
import ctypes, sys, time
import fedplug as fp
from fedplug.cli import caps, main

pack = fp.extend.Pack("acme", api=1)

@pack.compiler_pass("spin")
def spin(node):
    end = time.process_time() + 0.3
    while time.process_time() < end:
        pass
    return node

@pack.compiler_pass("hoard")
def hoard(node):
    # Like a backend's native code, these calls keep Python's other threads waiting.
    libc = ctypes.PyDLL(None)
    sys.setswitchinterval(100)
    held = b"x" * 2**26
    libc.sleep(100)

caps._MOST_SECONDS, caps._MOST_MIB = (0, 512) if "acme/spin" in sys.argv else (60, 32)
with fp.testing.plugins(pack):
    sys.exit(main(["opt", *sys.argv[1:]]))
"""


@pytest.mark.parametrize("options", [[], ["--trusted"]])
def test_processor_time_is_capped_unless_the_file_is_trusted(tmp_path, options):
    fp.save(federated("int32")(lambda x: x), tmp_path / "p.pb")
    done = python("-c", GREEDY, tmp_path / "p.pb", "-p", "acme/spin", *options)
    assert done.returncode == (0 if options else 1), done.stderr
    assert ("of processor time" in done.stderr) == (not options)


def test_native_code_is_ended_while_it_runs(tmp_path):
    fp.save(federated("int32")(lambda x: x), tmp_path / "p.pb")
    done = python("-c", GREEDY, tmp_path / "p.pb", "-p", "acme/hoard", timeout=30)
    assert done.returncode == 1
    assert "more than 32 MiB of memory" in done.stderr

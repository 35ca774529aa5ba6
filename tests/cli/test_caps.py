"""A command that compiles a file ends before that takes the machine."""

import shlex
import subprocess
import sys

import pytest

import fedplug as fp
from tests.helpers import federated, tensorflow


def python(*arguments):
    # Through a shell that forks, since a process starts with its parent's peak memory.
    command = f"{shlex.join([sys.executable, *map(str, arguments)])}; exit $?"
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=120)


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


SPINNING = """
import sys, time
import fedplug as fp
from fedplug.cli import caps, main

pack = fp.extend.Pack("acme", api=1)

@pack.compiler_pass("spin")
def spin(node):
    end = time.process_time() + 0.3
    while time.process_time() < end:
        pass
    return node

caps._MOST_SECONDS = 0
with fp.testing.plugins(pack):
    sys.exit(main(["opt", "-p", "acme/spin", *sys.argv[1:]]))
"""


@pytest.mark.parametrize("options", [[], ["--trusted"]])
def test_processor_time_is_capped_unless_the_file_is_trusted(tmp_path, options):
    fp.save(federated("int32")(lambda x: x), tmp_path / "p.pb")
    done = python("-c", SPINNING, tmp_path / "p.pb", *options)
    assert done.returncode == (0 if options else 1), done.stderr
    assert ("of processor time" in done.stderr) == (not options)

import os
import pathlib
import signal
import subprocess
import sys

CASES = [
    "compiled/tensorflow",
    "composing/tensorflow",
    "compiled/reduce",
    "compiled/fold/notebook",
    "reference/tensorflow/notebook",
    "reference/reduce",
    "compiled/python",
    "compiled/python/notebook",
    "compiled/fused-jax",
]


def test_ctrl_c_ends_endless_calls_and_then_the_process():
    script = pathlib.Path(__file__).with_name("interrupted.py")
    variables = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0"}
    done = subprocess.run(
        [sys.executable, script, *CASES], capture_output=True, text=True, timeout=300, env=variables
    )
    assert done.stdout.split() == CASES, done.stderr
    assert done.returncode == 128 + signal.SIGINT
    assert done.stderr.endswith("\nKeyboardInterrupt\n")
    assert "already destroyed" not in done.stderr

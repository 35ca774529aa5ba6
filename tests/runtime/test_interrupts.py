import asyncio
import os
import pathlib
import signal
import subprocess
import sys

import pytest

import fedplug as fp
from tests.helpers import federated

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


def test_ctrl_c_as_a_call_ends_does_not_spoil_later_calls():
    pack = fp.extend.Pack("acme", api=1)
    late = pack.declare("late", "T@SERVER -> T@SERVER")

    def interrupt():
        raise KeyboardInterrupt

    @pack.implementation(late)
    async def run(context, value):
        if value:
            await asyncio.sleep(0.01)
        else:
            asyncio.get_running_loop().call_soon(interrupt)
        return value

    with fp.testing.plugins(pack):
        program = federated("int32@SERVER")(lambda x: late(x))
        with pytest.raises(KeyboardInterrupt):
            program(0)
        assert program(1) == 1

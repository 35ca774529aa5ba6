"""What only a process of its own can show: its imports, its descriptors and its signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.plugins.learning.helpers import SMALL, assert_model_matches_last_row

_HELP_AND_REFUSALS = """
import sys
from fedplug.cli import main

for arguments in ("--help", "--rate 0", "--strategy absent", "absent", "data --clients 43"):
    print("status", main(["train", *arguments.split()]), file=sys.stderr)
assert not {"tensorflow", "keras"} & sys.modules.keys()
"""
# A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
_AS_FROM_A_TERMINAL = """
import signal, sys
from fedplug.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""


def test_help_and_refusals_do_not_wait_for_tensorflow(data: Path) -> None:
    done = subprocess.run(
        [sys.executable, "-c", _HELP_AND_REFUSALS], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("status 1") == 4
    assert "--cohort" in done.stdout


def test_a_run_is_quiet_whatever_the_keras_settings_and_survives_ctrl_c(data: Path) -> None:
    Path("keras.json").write_text('{"backend": "torch", "floatx": "float16", "epsilon": "bad"}')
    environment = {**os.environ, "KERAS_BACKEND": "jax", "KERAS_HOME": str(Path.cwd())}
    environment["MPLBACKEND"] = "absent"
    arguments = ["train", str(data), *SMALL, "--rounds", "1000000000", "--out", "run"]
    rows = Path("run/metrics.csv")
    with subprocess.Popen(
        [sys.executable, "-c", _AS_FROM_A_TERMINAL, *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            while process.poll() is None and not (
                rows.exists() and rows.read_text().count("\n") > 3
            ):
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            printed, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, errors) == (130, "Interrupted.\n")
    headings = [line.split()[0] for line in printed.splitlines()]
    assert headings == ["Data", "Model", "FedAvg", "Round", "Result", "Time", "Wrote"]
    assert_model_matches_last_row("run")

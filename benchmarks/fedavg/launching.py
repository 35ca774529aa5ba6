"""Starts one system in a process of its own."""

import json
import os
import pathlib
import subprocess
import sys
from typing import Any


def run(system: str, *arguments: object) -> Any:
    """Returns what the script `run` prints, or exits if it fails."""
    command = [pathlib.Path(__file__).with_name("run"), system, *map(str, arguments)]
    done = subprocess.run(
        command, env={**os.environ, "PYTHON": sys.executable}, stdout=subprocess.PIPE
    )
    if done.returncode:
        sys.exit(f"{system} failed on {arguments[0]}.")
    return json.loads(done.stdout)

"""Shorthand that many tests share."""

import contextlib
import logging
import re
import subprocess
import sys
import textwrap

import fedplug as fp


def federated(*notations):
    """`federated_computation`, with its types in the notation."""
    return fp.federated_computation(*map(fp.parse_type, notations))


def tensorflow(*notations):
    """`tensorflow.computation`, with its types in the notation."""
    return fp.tensorflow.computation(*map(fp.parse_type, notations))


def result_type(computation):
    return str(computation.type_signature.result)


def run_python(source, **options):
    """Runs a script in a new process, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def stage_modes():
    """Collects the mode of each stage that `compiled` runs, and "failed" for a loop that broke."""
    modes, logger = [], logging.getLogger("fedplug.compiled")

    class Collect(logging.Handler):
        def emit(self, record):
            mode = re.search(r"in the mode (\w+)", record.getMessage())
            modes.append(mode[1] if mode else "failed")

    handler, level = Collect(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield modes
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)

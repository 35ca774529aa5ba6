"""Caps the memory and the time that a command spends on compiling a file that is not trusted.

A backend works out a graph's constant parts as it builds it, and no reading of the graph can tell
how large those will be. Nor can that native code be stopped, except by ending the process.
"""

import contextlib
import os
import pathlib
import sys
import threading
import time
from collections.abc import Iterator

_MIB = 2**20
_MOST_MIB, _MOST_SECONDS = 512, 60
# What each MiB of the file adds to those.
_MORE_MIB, _MORE_SECONDS = 100, 60
_POLL_SECONDS = 0.02


@contextlib.contextmanager
def capped(program: str, trusted: bool) -> Iterator[None]:
    """Ends the process, with an error, if a block takes far more than the file's size warrants."""
    if trusted or not pathlib.Path(program).exists():  # It is then a module, which has been run.
        yield
        return
    size = pathlib.Path(program).stat().st_size / _MIB
    mib, seconds = _MOST_MIB + _MORE_MIB * size, _MOST_SECONDS + _MORE_SECONDS * size
    most_memory, deadline = _peak_memory() + mib * _MIB, time.process_time() + seconds
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if _peak_memory() > most_memory:
                _give_up(program, f"{mib:,.0f} MiB of memory")
            if time.process_time() > deadline:
                _give_up(program, f"{seconds:,.0f} s of processor time")

    threading.Thread(target=watch, name="fedplug-caps", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _peak_memory() -> int:
    import resource  # Windows lacks it, and can still compile what is trusted.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _give_up(program: str, limit: str) -> None:
    try:
        print(
            f"error: Compiling {program} takes more than {limit}, which is the limit for a file "
            "of its size. If you trust its author, give --trusted.",
            file=sys.stderr,
            flush=True,
        )
    finally:
        os._exit(1)

"""Caps the memory and the time that a command spends on compiling a file that is not trusted.

A backend works out a graph's constant parts as it builds it, and no reading of the graph can tell
how large those will be. That native code cannot be stopped, and lets no other thread of Python run.
So another process watches this one, and ends it.
"""

import contextlib
import ctypes
import pathlib
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterator

from fedplug.cli import watcher

_MOST_MIB, _MOST_SECONDS = 512, 60
# What each MiB of the file adds to those.
_MORE_MIB, _MORE_SECONDS = 100, 60


@contextlib.contextmanager
def capped(program: str, trusted: bool) -> Iterator[None]:
    """Ends the process, with an error, if a block takes far more than the file's size warrants."""
    if trusted or not pathlib.Path(program).exists():  # It is then a module, which has been run.
        yield
        return
    if sys.platform != "linux":
        warnings.warn(f"Only on Linux is compiling {program} capped.", stacklevel=1)
        yield
        return
    size = pathlib.Path(program).stat().st_size / watcher.MIB
    limits = _MOST_MIB + _MORE_MIB * size, _MOST_SECONDS + _MORE_SECONDS * size
    command = [sys.executable, "-I", "-S", watcher.__file__, program, *map(str, limits)]
    pipe = subprocess.PIPE
    # In a session of its own, where Ctrl-C does not reach it. It ends when its input is closed.
    with (
        _exiting_on_hangup(),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child,
    ):
        if not (child.stdout and child.stdout.readline()):
            raise OSError("Cannot cap what compiling takes. If you trust it, give --trusted.")
        yield


@contextlib.contextmanager
def _exiting_on_hangup() -> Iterator[None]:
    """Makes C's `_exit` the handler, since Python's would wait. SIGHUP, being 1, is the status."""
    libc = ctypes.CDLL(None)
    libc.signal.argtypes, libc.signal.restype = (ctypes.c_int, ctypes.c_void_p), ctypes.c_void_p
    earlier = libc.signal(signal.SIGHUP, ctypes.cast(libc._exit, ctypes.c_void_p))
    try:
        yield
    finally:
        libc.signal(signal.SIGHUP, earlier)

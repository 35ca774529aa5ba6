"""For commands: keeps what libraries and plugins print out of the command's own output."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator

_STDOUT, _STDERR = 1, 2


@contextlib.contextmanager
def quiet_start() -> Iterator[None]:
    """Hides standard error while frameworks are imported, unless an import fails."""
    # Errors are exceptions, so only fatal log lines are kept. Parts of TensorFlow and XLA load
    # late, and each reads this for itself.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Native code writes straight to the descriptor, and some does so before it reads any level.
    with tempfile.TemporaryFile() as held:
        try:
            with _diverted(_STDERR, held.fileno()):
                yield
        except ImportError:
            held.seek(0)
            print(held.read().decode(errors="replace"), end="", file=sys.stderr)
            raise


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Sends whatever is printed within a block, by native code too, to standard error."""
    with _diverted(_STDOUT, _STDERR), contextlib.redirect_stdout(sys.stderr):
        yield


@contextlib.contextmanager
def _diverted(descriptor: int, target: int) -> Iterator[None]:
    if sys.stdout is None or sys.stderr is None:  # The process was started with one closed.
        yield
        return
    streams, original = (sys.stdout, sys.stderr), os.dup(descriptor)

    def point_at(destination: int) -> None:
        for stream in streams:
            stream.flush()
        os.dup2(destination, descriptor)

    try:
        point_at(target)
        yield
    finally:
        point_at(original)
        os.close(original)

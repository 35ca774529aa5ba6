"""Lets Ctrl-C or SIGTERM stop a run at once, except in the middle of what must stay whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


class Interruption:
    """Raises KeyboardInterrupt for a signal to stop. `received` is that signal's number."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._deferring = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Handles the signals within a block, if this is the thread that can."""
        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if signal.getsignal(number) not in (signal.SIG_IGN, None):
                        restore.callback(signal.signal, number, signal.signal(number, self._handle))
            yield

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Lets a block finish, then raises if a signal has come, even one that was swallowed."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self.received:
            raise KeyboardInterrupt

    def _handle(self, number: int, _: FrameType | None) -> None:
        # A second Ctrl-C would only cut short the saving that the first one began.
        first, self.received = self.received is None, self.received or number
        if first and not self._deferring:
            raise KeyboardInterrupt

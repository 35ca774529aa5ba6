"""Lets Ctrl-C reach work on other threads, and past native code.

Python handles a signal only in the main thread, and only between calls of native code. So code that
may not return soon runs on a helper thread, while its caller waits.
"""

import asyncio
import atexit
import concurrent.futures
import contextlib
import contextvars
import functools
import os
import queue
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from signal import SIGINT
from typing import Any, TypeVar

from fedplug.support.scoping import assigned

T = TypeVar("T")

POLL_SECONDS = 0.1
# How long work that has been cancelled gets to end, before it is left behind.
_GRACE_SECONDS = 0.5
_BRIEF_SECONDS = 0.02

_stop_signals: contextvars.ContextVar[tuple[Callable[[], object], ...]] = contextvars.ContextVar(
    "stop_signals", default=()
)


def stopping_when(signal: Callable[[], object]) -> contextlib.AbstractContextManager[None]:
    """Makes `check_stop` raise, in the context of a block, once `signal()` is true."""
    return assigned(_stop_signals, (*_stop_signals.get(), signal))


@contextlib.contextmanager
def stopping_on_exit() -> Iterator[None]:
    """Stops, at its next `check_stop`, any thread that outlives the block with its context."""
    ended = False
    try:
        with stopping_when(lambda: ended):
            yield
    finally:
        ended = True


def check_stop() -> None:
    """Raises if nobody waits for this thread's result any more."""
    for signal in _stop_signals.get():
        if signal():
            raise asyncio.CancelledError


class _Helper:
    """A thread that works for one other, and ends when that lets go of it."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.process = os.getpid()
        # The threads of `concurrent.futures` are joined at exit, which a stuck one would prevent.
        threading.Thread(target=_serve, args=[self.jobs], name="fedplug-call", daemon=True).start()
        weakref.finalize(self, self.jobs.put, None)


def _serve(jobs: queue.SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
        del job  # It holds its arguments and its result.


_this_thread = threading.local()
_left_behind: weakref.WeakSet[concurrent.futures.Future[Any]] = weakref.WeakSet()


@atexit.register
def _skip_teardown() -> None:
    """Teardown could wait for ever on native code that still runs, or abort if that returns."""
    if not all(outcome.done() for outcome in _left_behind):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        os._exit(128 + SIGINT)


def _own_helper() -> _Helper:
    helper: _Helper | None = getattr(_this_thread, "helper", None)
    if helper is None or helper.process != os.getpid():
        helper = _this_thread.helper = _Helper()
    return helper


def interruptibly(work: Callable[[], T], cancel: Callable[[], Any] | None = None) -> T:
    """Returns `work()`, run on another thread. Ctrl-C calls `cancel`, and leaves it behind."""
    check_stop()
    helper = _own_helper()
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def job() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        with stopping_on_exit():
            helper.jobs.put(functools.partial(contextvars.copy_context().run, job))
            while not _ends_within(outcome, POLL_SECONDS):
                check_stop()
    except BaseException:
        _this_thread.helper = None
        helper.jobs.put(None)
        if cancel:
            cancel()
        _left_behind.add(outcome)
        _ends_within(outcome, _GRACE_SECONDS)
        raise
    return outcome.result()


def _ends_within(outcome: concurrent.futures.Future[Any], seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        outcome.exception(seconds)
    return outcome.done()


class Interruptible:
    """Runs one piece of native code `interruptibly`, or in place while it is known to be brief.

    A brief run says nothing of the next if the code has a loop, whose length the data may set.
    """

    def __init__(self, has_loop: Callable[[], bool]) -> None:
        self._has_loop = functools.cache(has_loop)
        self._is_brief = False

    def run(self, work: Callable[[], T], cancel: Callable[[], Any] | None = None) -> T:
        """Returns `work()`."""
        _own_helper()  # Even if it is not needed yet, so that the number of threads settles.
        began = time.perf_counter()
        result = work() if self._is_brief else interruptibly(work, cancel)
        self._is_brief = time.perf_counter() - began < _BRIEF_SECONDS and not self._has_loop()
        return result

"""Runs a coroutine from ordinary code, and lets Ctrl-C reach work on other threads."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import os
import selectors
import threading
import types
import weakref
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

from fedplug.support.scoping import assigned

T = TypeVar("T")

_stop_signals: contextvars.ContextVar[tuple[types.SimpleNamespace, ...]] = contextvars.ContextVar(
    "stop_signals", default=()
)


@contextlib.contextmanager
def stopping_on_exit() -> Iterator[None]:
    """Stops, at its next `check_stop`, any thread that outlives the block with its context."""
    signal = types.SimpleNamespace(is_set=False)
    try:
        with assigned(_stop_signals, (*_stop_signals.get(), signal)):
            yield
    finally:
        signal.is_set = True


def check_stop() -> None:
    """Raises if nobody waits for this thread's result any more."""
    for signal in _stop_signals.get():
        if signal.is_set:
            raise asyncio.CancelledError


class _Loop:
    """An event loop that lives as long as its thread: making one costs more than a small call."""

    def __init__(self) -> None:
        # Not epoll, which a fork shares: a child that dropped its copy would deafen this loop.
        selector = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self.loop = asyncio.SelectorEventLoop(selector)
        self.process = os.getpid()
        weakref.finalize(self, self.loop.close)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            if not task.done():
                task.cancel()
                self.loop.run_until_complete(asyncio.wait([task]))
            if not task.cancelled():
                task.exception()  # Ctrl-C passes the task by, and asyncio would log it as lost.


_this_thread = threading.local()


def _run_here(coroutine: Coroutine[Any, Any, T]) -> T:
    loop: _Loop | None = getattr(_this_thread, "loop", None)
    if loop is None or loop.process != os.getpid():
        loop = _this_thread.loop = _Loop()
    return loop.run(coroutine)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs `coroutine` to its end, also where an event loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        helper = concurrent.futures.ThreadPoolExecutor(1, "fedplug-call")
        try:
            with stopping_on_exit():
                return helper.submit(contextvars.copy_context().run, _run_here, coroutine).result()
        finally:
            helper.shutdown(wait=False)
    return _run_here(coroutine)

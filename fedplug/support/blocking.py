"""Runs a coroutine from ordinary code."""

import asyncio
import os
import selectors
import threading
import weakref
from collections.abc import Coroutine
from typing import Any, TypeVar

from fedplug.support.stopping import POLL_SECONDS, interruptibly, stopping_when

T = TypeVar("T")


# Not epoll, which a fork shares: a child that dropped its copy would deafen this loop.
class _Selector(getattr(selectors, "PollSelector", selectors.SelectSelector)):  # type: ignore[misc]
    def select(self, timeout: float | None = None) -> Any:
        """A signal that comes just before a wait does not end it, and is handled only after it."""
        return super().select(POLL_SECONDS if timeout is None else min(timeout, POLL_SECONDS))


class _Loop:
    """An event loop that lives as long as its thread: making one costs more than a small call."""

    def __init__(self) -> None:
        self.loop = asyncio.SelectorEventLoop(_Selector())
        self.process = os.getpid()
        weakref.finalize(self, _close, self.loop)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            if not task.done():
                # Not only this one: a task that is due to start would run before it could say so.
                for each in asyncio.all_tasks(self.loop):
                    each.cancel()
                self.loop.run_until_complete(asyncio.wait([task]))
            if not task.cancelled():
                task.exception()  # Ctrl-C passes the task by, and asyncio would log it as lost.


def _close(loop: asyncio.AbstractEventLoop) -> None:
    if not loop.is_running():  # At exit, one that Ctrl-C left behind may be.
        loop.close()


_this_thread = threading.local()


def _run_here(coroutine: Coroutine[Any, Any, T]) -> T:
    loop: _Loop | None = getattr(_this_thread, "loop", None)
    if loop is None or loop.process != os.getpid():
        loop = _this_thread.loop = _Loop()
    try:
        return loop.run(coroutine)
    except (KeyboardInterrupt, SystemExit):
        # These leave the loop at any step, and a stale callback would stop a later run.
        _this_thread.loop = None
        raise


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs `coroutine` to its end, also where an event loop is running, as in a notebook."""
    try:
        task = asyncio.current_task()
    except RuntimeError:
        pass
    else:
        # Under `asyncio.run`, Ctrl-C raises nothing, and only cancels the task.
        before = task.cancelling() if task else 0
        with stopping_when(lambda: task and task.cancelling() > before):
            return interruptibly(lambda: _run_here(coroutine))
    return _run_here(coroutine)

"""Recursion that is not limited by Python's stack.

A recursive function is written as a generator, and `x = yield f(child)` stands for `x = f(child)`.
"""

from collections.abc import Coroutine, Generator
from types import GeneratorType
from typing import Any, TypeAlias, TypeVar, cast

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]


async def drive(steps: Steps[T]) -> T:
    """Runs `steps`, which may yield other steps or awaitables."""
    stack: list[Steps[Any]] = [steps]
    value = None
    while stack:
        try:
            request = stack[-1].send(value)
        except StopIteration as done:
            stack.pop()
            value = done.value
        else:
            if type(request) is GeneratorType:
                stack.append(request)
                value = None
            else:
                value = await request
    return cast(T, value)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never waits, without an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    coroutine.close()
    raise RuntimeError("A coroutine waited where no event loop can serve it.")


def trampoline(steps: Steps[T]) -> T:
    """Runs `steps`, which may yield only other steps."""
    return finish(drive(steps))

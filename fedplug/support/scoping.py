"""Context variables that hold a value for the length of a block."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")


@contextlib.contextmanager
def assigned(variable: contextvars.ContextVar[T], value: T) -> Iterator[None]:
    """Sets `variable` within a block, and restores it however the block ends."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)

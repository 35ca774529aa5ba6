"""Context variables that hold a value for the length of a block."""

import contextvars
from typing import Generic, TypeVar

T = TypeVar("T")


class assigned(Generic[T]):
    """Sets `variable` within a block, and restores it however the block ends.

    It is entered for each client and each batch, and a class takes a third of a generator's time.
    """

    def __init__(self, variable: contextvars.ContextVar[T], value: T) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *error: object) -> None:
        self._variable.reset(self._token)

"""Carries an exception out of a worker with its class, notes and causes, which pickle may lose."""

import contextlib
import pickle
import traceback
from typing import Any

import attrs

from fedplug_ray import wire


class WorkerTracebackError(Exception):
    """Shows where, within a worker, the exception after it was raised."""


@attrs.frozen
class Failure:
    """An exception and its causes, each as pickles that are less and less exact."""

    chain: list[list[bytes]]
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        chain = [error]
        while (cause := chain[-1].__cause__) is not None and cause not in chain:
            chain.append(cause)
        return cls(list(map(_pickles, chain)), "".join(traceback.format_exception(error)))

    def error(self) -> BaseException:
        """Returns the exception, as exactly as this process can make it."""
        error, *causes = map(_first_that_loads, self.chain)
        last = error
        for cause in causes:
            last.__cause__ = cause
            last = cause
        last.__context__ = WorkerTracebackError(f"\n{self.trace}")
        return error


def _pickles(error: BaseException) -> list[bytes]:
    kind, state, notes = type(error), vars(error), getattr(error, "__notes__", None)
    # `__init__` may take other arguments than the ones in `args`, or change them.
    forms: list[tuple[Any, ...]] = [(_checked, error, str(error)), (_made, kind, error.args, state)]
    text = str(error)
    for base in kind.__mro__:
        if issubclass(base, BaseException):
            forms.append((_made, base, (text,), {}))
            text = f"{kind.__name__}: {error}"
    pickles = []
    for form in forms:
        with contextlib.suppress(Exception):
            pickles.append(wire.dumps((notes, *form)))
    return pickles


def _checked(error: BaseException, text: str) -> BaseException:
    if str(error) != text:
        raise ValueError("Pickling changed the message.")
    return error


def _made(kind: type[BaseException], args: tuple[Any, ...], state: Any) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(state)
    str(error)  # It raises if the message is made from what was left behind.
    return error


def _first_that_loads(pickles: list[bytes]) -> BaseException:
    for data in pickles:
        with contextlib.suppress(Exception):
            notes, make, *arguments = pickle.loads(data)
            error: BaseException = make(*arguments)
            if notes:
                error.__notes__ = notes
            return error
    return RuntimeError("A worker raised an exception that cannot be pickled.")

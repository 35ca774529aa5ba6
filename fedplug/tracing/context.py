"""The context stack, which decides what calling a computation means."""

import contextlib
import contextvars
from typing import TYPE_CHECKING, Any, Protocol

from fedplug.support.scoping import assigned
from fedplug.types import Type

if TYPE_CHECKING:
    from fedplug.tracing.computation import Computation


class ContextError(RuntimeError):
    """Something was used where it has no meaning, such as an intrinsic outside tracing."""


class Context(Protocol):
    """Running for real, or the body of a computation that is being traced."""

    def invoke(self, computation: "Computation", argument: Any) -> Any:
        """Calls `computation` on its one argument, which is None if it has no parameter."""

    def infer_type(self, value: Any) -> Type:
        """Returns the type of an argument to a polymorphic function."""


_innermost: contextvars.ContextVar[Context] = contextvars.ContextVar("context")
_default: Context


def set_default_context(context: Context) -> None:
    """Sets the context at the bottom of every thread's stack."""
    global _default
    _default = context


def current_context() -> Context:
    """Returns the innermost context."""
    return _innermost.get(_default)


def check_within(owner: Context | None, what: str, spec: Type) -> None:
    """Raises unless the trace `owner`, whose names `what` uses, is still being recorded."""
    context: Context | None = current_context()
    while owner is not None and context is not owner:
        if (context := getattr(context, "parent", None)) is None:
            raise ContextError(
                f"{what} of type {spec} was used outside the computation that made it. "
                "Pass it as an argument instead."
            )


def entering(context: Context) -> contextlib.AbstractContextManager[None]:
    """Makes `context` the innermost one within a block."""
    return assigned(_innermost, context)

"""What every `computation` decorator shares: its forms, and tracing for each type."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

from fedplug.tracing.arguments import Body, name_of
from fedplug.tracing.computation import Computation, Polymorphic
from fedplug.tracing.context import current_context
from fedplug.types import StructType, Type, to_type
from fedplug.types.containers import Names

Tracer: TypeAlias = Callable[[Body], Computation]


class PolymorphicComputation(Polymorphic):
    """A decorated function with no types given. It is traced once for each argument type."""

    def __init__(self, function: Callable[..., Any], trace: Tracer) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._trace = trace
        self._traced: dict[tuple[Type | None, Names | None], Computation] = {}

    def _for_body(self, body: Body) -> Computation:
        key = body.parameter, body.keywords
        if key in self._traced:
            return self._traced[key]
        computation = _traced(body, self._trace)
        if computation.owner is None:
            self._traced[key] = computation
        return computation

    def for_argument(self, parameter: Type | None) -> Computation:
        return self._for_body(Body.of(self._function, [parameter] if parameter else []))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            # Binding turns keywords into positions, so that both spellings share a trace.
            bound = inspect.signature(self._function).bind_partial(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name_of(self._function)}: {error}.") from None
        args, kwargs, infer = bound.args, bound.kwargs, current_context().infer_type
        types = list(map(infer, args))
        if not kwargs:
            return self._for_body(Body.of(self._function, types))(*args)
        spec = StructType([*types, *((name, infer(value)) for name, value in kwargs.items())])
        if (body := Body.spreading(self._function, spec)) is None:
            raise TypeError(f"{name_of(self._function)} needs more arguments than {spec}.")
        return self._for_body(body)(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<polymorphic computation {name_of(self._function)}>"


def _traced(body: Body, trace: Tracer) -> Computation:
    computation = trace(body)
    for attribute in ("__name__", "__qualname__", "__doc__"):
        if hasattr(body.function, attribute):
            setattr(computation, attribute, getattr(body.function, attribute))
    return computation


def decorate(trace: Tracer, *args: Any) -> Any:
    """Serves a decorator used as `@d`, `@d(*types)` or `d(function, *types)`."""
    # A dtype such as np.int32 can be called too, so a class that comes first is read as a type.
    has_function = bool(args) and callable(args[0]) and not isinstance(args[0], type)
    specs = args[1:] if has_function else args
    no_parameter = len(specs) == 1 and specs[0] is None
    types = [] if no_parameter else list(map(to_type, specs))

    def apply(function: Any) -> Any:
        if not callable(function):
            raise TypeError(f"Expected a function to trace, but got {function!r}.")
        if not specs and _takes_arguments(function):
            return PolymorphicComputation(function, trace)
        return _traced(Body.of(function, types), trace)

    return apply(args[0]) if has_function else apply


def _takes_arguments(function: Callable[..., Any]) -> bool:
    # What `functools.partial` has bound by keyword is still listed, as an option.
    parameters = inspect.signature(function).parameters.values()
    return any(p.kind is not p.KEYWORD_ONLY or p.default is p.empty for p in parameters)

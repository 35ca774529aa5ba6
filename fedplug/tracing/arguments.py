"""Between Python's many arguments and a computation's single one."""

import collections
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from fedplug.support.naming import describe
from fedplug.types import StructType, StructWithPythonType, Type, containers


def pack_arguments(parameter: Type | None, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Returns the one argument that a call gives. A lone positional one is the whole of it."""
    if parameter is None:
        if args or kwargs:
            raise TypeError("The computation takes no argument.")
        return None
    if len(args) == 1 and not kwargs:
        return args[0]
    names = parameter.names if isinstance(parameter, StructType) else None
    if names is None or len(args) > len(names):
        count = len(args) + len(kwargs)
        raise TypeError(f"Expected an argument of type {parameter}, but got {count} arguments.")
    rest = names[len(args) :]
    for name in kwargs:
        if name not in rest:
            problem = "was given twice" if name in names else "is not expected"
            raise TypeError(f"The argument {name!r} {problem}: the parameter is {parameter}.")
    for position, wanted in enumerate(rest, len(args)):
        if wanted not in kwargs:
            missing = repr(wanted) if wanted else f"at position {position}"
            raise TypeError(f"The argument {missing} is missing: the parameter is {parameter}.")
    return (*args, *(kwargs[str(name)] for name in rest))


@attrs.frozen
class Body:
    """A Python function, seen as a function of one argument of type `parameter`."""

    function: Callable[..., Any]
    parameter: Type | None
    # If the argument is spread over several parameters: each element's keyword, or None.
    keywords: containers.Names | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], types: Sequence[Type]) -> "Body":
        """Matches types, one for each parameter or one struct for them all, to a function."""
        signature = inspect.signature(function)
        if len(types) < 2 and _bound_names(signature, *types) is not None:
            return cls(function, types[0] if types else None)
        spec = types[0] if len(types) == 1 else StructWithPythonType(types, tuple)
        if types and isinstance(spec, StructType):
            if body := cls.spreading(function, spec):
                return body
            if len(signature.parameters) == 1 and _bound_names(signature, spec):
                return cls(function, spec)
        raise TypeError(
            f"{name_of(function)}{signature} cannot take "
            f"{', '.join(map(str, types)) or 'no argument'}. Give one type for each parameter."
        )

    @classmethod
    def spreading(cls, function: Callable[..., Any], spec: StructType) -> "Body | None":
        """Passes a struct's named elements by keyword and the rest by position, if that fits."""
        signature = inspect.signature(function)
        positional = [element for name, element in spec.items() if name is None]
        names = _bound_names(signature, *positional, **{n: t for n, t in spec.items() if n})
        if names is None:
            return None
        variadic = any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values())
        if variadic or any(spec.names):
            return cls(function, spec, spec.names)
        named = StructWithPythonType(zip(names, spec, strict=True), collections.OrderedDict)
        return cls(function, named, spec.names)

    @property
    def name(self) -> str:
        return name_of(self.function)

    @property
    def description(self) -> str:
        """Its name, file and line, by which errors refer to a payload made from it."""
        return describe(self.function)

    def __call__(self, argument: Any) -> Any:
        if self.parameter is None:
            return self.function()
        if self.keywords is None or not isinstance(self.parameter, StructType):
            return self.function(argument)
        if containers.take_apart(argument) is not None:
            argument = containers.bind(argument, self.parameter.names)
        pairs = list(zip(self.keywords, argument, strict=True))
        args = [element for keyword, element in pairs if keyword is None]
        return self.function(*args, **{keyword: element for keyword, element in pairs if keyword})


def _bound_names(signature: inspect.Signature, /, *args: Any, **kwargs: Any) -> list[str] | None:
    try:
        return list(signature.bind(*args, **kwargs).arguments)
    except TypeError:
        return None


def name_of(function: object) -> str:
    """Returns the name by which errors refer to a function. A lambda's gives its line."""
    while isinstance(function, functools.partial):
        function = function.func
    name = str(getattr(function, "__name__", type(function).__name__))
    return describe(function).replace("`", "") if name == "<lambda>" else name

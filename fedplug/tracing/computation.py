"""Computations: typed programs that can be called like Python functions."""

import abc
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from fedplug import ir as nodes
from fedplug.ir.equality import without_containers
from fedplug.tracing.arguments import Body, pack_arguments
from fedplug.tracing.context import Context, current_context
from fedplug.types import FunctionType, StructType, Type, to_type

if TYPE_CHECKING:
    from fedplug.serialization import computation_pb2


class Computation:
    """A function in the IR. Calling it runs it or, within another's body, adds a call of it."""

    def __init__(
        self, node: nodes.Node, spec: Type | None = None, owner: Context | None = None
    ) -> None:
        if not isinstance(node, nodes.Node):
            raise TypeError(f"Expected an IR node, but got {type(node).__name__}.")
        spec = spec or node.type_signature
        if not isinstance(spec, FunctionType):
            raise TypeError(f"A computation is a function, but this has type {spec}.")
        self._node = node
        self._type = spec
        # The enclosing trace whose values this one uses, if there is one.
        self.owner = owner

    @classmethod
    def from_ir(cls, node: nodes.Node) -> "Computation":
        """Returns the computation for a node of function type."""
        return cls(node)

    @classmethod
    def from_proto(cls, proto: "computation_pb2.Computation") -> "Computation":
        """Returns the computation in a message. Its URIs are checked only when it is called."""
        from fedplug import serialization  # Protobuf loads only if it is needed.

        return cls(serialization.from_proto(proto))

    @property
    def ir(self) -> nodes.Node:
        return self._node

    @property
    def type_signature(self) -> FunctionType:
        return self._type

    def to_proto(self) -> "computation_pb2.Computation":
        """Returns the computation as a message."""
        from fedplug import serialization

        return serialization.to_proto(self._node)

    def with_type(self, spec: Any) -> "Computation":
        """Returns this computation with a type that is assignable from its own."""
        spec = to_type(spec)
        spec.check_assignable_from(self._type, "the computation")
        only_containers = without_containers(spec) == without_containers(self._node.type_signature)
        node = self._node if only_containers else nodes.widen(self._node, spec)
        return Computation(node, spec, self.owner)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return current_context().invoke(self, pack_arguments(self._type.parameter, args, kwargs))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Computation):
            return NotImplemented
        return nodes.trees_equal(self._node, other._node)

    def __hash__(self) -> int:
        return hash(without_containers(self._type))

    def __repr__(self) -> str:
        return f"<Computation {getattr(self, '__name__', '')}{self._type}>"


class Polymorphic(abc.ABC):
    """A function that becomes a computation once its argument's type is known."""

    @abc.abstractmethod
    def for_argument(self, parameter: Type | None) -> Computation:
        """Returns the computation that takes an argument of this type."""


Tracer: TypeAlias = Callable[[Body], Computation]


class PolymorphicComputation(Polymorphic):
    """A decorated function with no types given. It is traced once for each argument type."""

    def __init__(self, function: Callable[..., Any], trace: Tracer) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._trace = trace
        self._traced: dict[tuple[Type, ...], Computation] = {}

    def _for_types(self, *types: Type) -> Computation:
        if types in self._traced:
            return self._traced[types]
        computation = _traced(self._function, self._trace, types)
        if computation.owner is None:
            self._traced[types] = computation
        return computation

    def for_argument(self, parameter: Type | None) -> Computation:
        return self._for_types() if parameter is None else self._for_types(parameter)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(self._function).bind_partial(*args, **kwargs)
        args, kwargs, infer = bound.args, bound.kwargs, current_context().infer_type
        if not kwargs:
            return self._for_types(*map(infer, args))(*args)
        named = [(name, infer(value)) for name, value in kwargs.items()]
        return self._for_types(StructType([*map(infer, args), *named]))(*args, **kwargs)


def _traced(function: Callable[..., Any], trace: Tracer, types: tuple[Type, ...]) -> Computation:
    computation = trace(Body.of(function, types))
    for attribute in ("__name__", "__qualname__", "__doc__"):
        if hasattr(function, attribute):
            setattr(computation, attribute, getattr(function, attribute))
    return computation


def decorate(trace: Tracer, *args: Any) -> Any:
    """Serves a decorator used as `@d`, `@d(*types)` or `d(function, *types)`."""
    if not args or not callable(args[0]) or isinstance(args[0], type):
        return lambda function: decorate(trace, _checked_function(function), *args)
    function, specs = args[0], () if len(args) == 2 and args[1] is None else args[1:]
    if len(args) == 1 and inspect.signature(function).parameters:
        return PolymorphicComputation(function, trace)
    return _traced(function, trace, tuple(map(to_type, specs)))


def _checked_function(function: object) -> object:
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"Expected a function to trace, but got {function!r}.")
    return function

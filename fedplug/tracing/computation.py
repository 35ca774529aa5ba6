"""Computations: typed programs that can be called like Python functions."""

import abc
import functools
import html
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from fedplug import ir as nodes
from fedplug.ir.equality import without_containers
from fedplug.ir.layout import indented
from fedplug.ir.outlines import Outline, check_growth
from fedplug.registry import registry
from fedplug.tracing.arguments import Body, name_of, pack_arguments
from fedplug.tracing.context import Context, check_within, current_context
from fedplug.types import FunctionType, StructType, Type, to_type
from fedplug.types.containers import Names

if TYPE_CHECKING:
    from fedplug.serialization import computation_pb2

# A notebook keeps what it displays in its file.
_MOST_DISPLAYED_LINES = 500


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
    def from_proto(
        cls, proto: "computation_pb2.Computation", trusted: bool = False
    ) -> "Computation":
        """Returns the computation in a message. Its URIs are checked only when it is called.

        One past the limits is a ValueError. If it is `trusted`, its payloads are not looked into.
        """
        from fedplug import serialization  # Protobuf loads only if it is needed.

        computation = cls(serialization.from_proto(proto))
        check_growth(computation.ir, {} if trusted else _outlines(computation.ir))
        return computation

    @property
    def ir(self) -> nodes.Node:
        """The program, as a node of `fedplug.ir`."""
        return self._node

    @property
    def type_signature(self) -> FunctionType:
        """Its function type, which remembers Python containers."""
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

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        check_within(self.owner, "A closure", self._type)
        return current_context().invoke(self, pack_arguments(self._type.parameter, args, kwargs))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Computation):
            return NotImplemented
        return nodes.trees_equal(self._node, other._node)

    def __hash__(self) -> int:
        return hash(without_containers(self._type))

    def __repr__(self) -> str:
        return f"<Computation {getattr(self, '__name__', '')}{self._type}>"

    def _repr_html_(self) -> str:
        lines = indented(self._node).splitlines()
        if (hidden := len(lines) - _MOST_DISPLAYED_LINES) > 0:
            lines[-hidden:] = [f"... and {hidden:,} more lines, which `fedplug show` prints"]
        title = html.escape(f"{getattr(self, '__name__', 'Computation')}: {self._type}")
        body = html.escape("\n".join(lines))
        return f"<pre><b>{title}</b>\n{body}</pre>"


def _outlines(root: nodes.Node) -> dict[nodes.Node, Outline]:
    backends = registry().backends
    found: dict[nodes.Node, Outline] = {}
    for node in nodes.walk(root):
        if isinstance(node, nodes.Compiled) and node.backend in backends and node not in found:
            backend = backends[node.backend].backend
            found[node] = backend.outline(node) if hasattr(backend, "outline") else {}
    return found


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

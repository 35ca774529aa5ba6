"""Computations: typed programs that can be called like Python functions."""

import abc
import html
from typing import TYPE_CHECKING, Any

from fedplug import ir as nodes
from fedplug.ir.equality import without_containers
from fedplug.ir.layout import indented
from fedplug.ir.nodes import require_node
from fedplug.ir.outlines import Outline, check_growth
from fedplug.registry import registry
from fedplug.tracing.arguments import pack_arguments
from fedplug.tracing.context import Context, check_within, current_context
from fedplug.types import FunctionType, Type, to_type

if TYPE_CHECKING:
    from fedplug.serialization import computation_pb2

# A notebook keeps what it displays in its file.
_MOST_DISPLAYED_LINES = 500


class Computation:
    """A function in the IR. Calling it runs it or, within another's body, adds a call of it."""

    def __init__(
        self, node: nodes.Node, spec: Type | None = None, owner: Context | None = None
    ) -> None:
        require_node(node, "a computation's program")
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


def require_computation(value: object, use: str) -> None:
    """Raises TypeError unless `value` is a computation."""
    if not isinstance(value, Computation):
        raise TypeError(
            f"Only a computation can be {use}, not {type(value).__name__}. "
            "A polymorphic function becomes one when it is given its parameter types."
        )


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

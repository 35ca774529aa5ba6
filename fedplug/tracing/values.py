"""Traced values, and the trace that records what is done with them."""

import itertools
from collections.abc import Iterator
from typing import Any

from fedplug import ir
from fedplug.registry import registry
from fedplug.tracing.arguments import pack_arguments
from fedplug.tracing.computation import Computation, Polymorphic
from fedplug.tracing.context import Context, ContextError, current_context
from fedplug.types import (
    AbstractType,
    FederatedType,
    FunctionType,
    PlacementLiteral,
    StructType,
    TensorType,
    Type,
    containers,
    contains,
    to_type,
)
from fedplug.values import from_python


class Trace:
    """The body of a federated computation, as it is recorded. Every call is bound to a local."""

    def __init__(self, parent: "Trace | None") -> None:
        self.parent = parent
        self.locals: list[tuple[str, ir.Node]] = []
        # Shared with enclosing traces, so that no name hides one that an inner body captures.
        self.names: ir.NameSupply = parent.names if parent else ir.NameSupply()
        self._numbers: Iterator[int] = parent._numbers if parent else itertools.count()

    def bind(self, call: ir.Node) -> "Value":
        """Adds a local, and returns the reference to it."""
        name = self.names.fresh(f"v{next(self._numbers)}")
        self.locals.append((name, call))
        return Value(ir.Reference(name, call.type_signature), self)

    def invoke(self, computation: Computation, argument: Any) -> "Value":
        return call(to_node(computation), argument)

    def infer_type(self, value: Any) -> Type:
        return to_node(value).type_signature


def current_trace(what: str) -> Trace:
    """Returns the trace that is being recorded, which `what` needs."""
    if not isinstance(context := current_context(), Trace):
        raise ContextError(f"{what} can only be used in the body of a `federated_computation`.")
    return context


def call(function: ir.Node, argument: Any) -> "Value":
    """Records a call, converting and zipping the argument as the parameter asks."""
    parameter = getattr(function.type_signature, "parameter", None)
    trace = current_trace("A traced function")
    return trace.bind(ir.Call(function, parameter and to_node(argument, parameter)))


def _syntax(operation: str, *operands: Any) -> "Value":
    result: Value = registry().syntax[operation].load()(*operands)
    return result


class Value:
    """A value within a federated computation that is being traced. It has a type, but no data."""

    __slots__ = ("_node", "_owner")
    __array_ufunc__ = None  # Makes NumPy leave `array + value` to `__radd__`.

    def __init__(self, node: ir.Node, owner: Context | None = None) -> None:
        self._node = node
        self._owner = owner

    @property
    def type_signature(self) -> Type:
        return self._node.type_signature

    def _struct_type(self) -> StructType:
        spec = self.type_signature
        member = spec.member if isinstance(spec, FederatedType) else spec
        if not isinstance(member, StructType):
            raise TypeError(f"A value of type {spec} has no elements: it is not a struct.")
        return member

    def __getitem__(self, key: int | str | slice) -> "Value":
        struct = self._struct_type()
        if isinstance(self.type_signature, FederatedType):
            return _syntax("select", self, key)
        node = self._node
        if isinstance(key, slice):
            chosen = [(struct.names[i], self[i]._node) for i in range(len(struct))[key]]
            return Value(ir.Struct(chosen), self._owner)
        position = struct.position(key)
        if isinstance(node, ir.Struct):
            return Value(node.children[position], self._owner)
        if isinstance(key, str):
            return Value(ir.Selection(node, name=key), self._owner)
        return Value(ir.Selection(node, index=position), self._owner)

    def __getattr__(self, name: str) -> "Value":
        if name in self.__slots__:
            raise AttributeError(name)
        try:
            self._struct_type().position(name)
        except (TypeError, KeyError):
            raise AttributeError(
                f"A value of type {self.type_signature} has no element named {name!r}."
            ) from None
        return self[name]

    def __len__(self) -> int:
        return len(self._struct_type())

    def __iter__(self) -> Iterator["Value"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError(
            "A traced value has no truth value, since it has no data yet. "
            "Branch inside a backend's computation instead."
        )

    def __call__(self, *args: Any, **kwargs: Any) -> "Value":
        spec = self.type_signature
        if not isinstance(spec, FunctionType):
            raise TypeError(f"A value of type {spec} cannot be called.")
        return call(to_node(self), pack_arguments(spec.parameter, args, kwargs))

    def __add__(self, other: Any) -> "Value":
        return _syntax("add", self, other)

    def __radd__(self, other: Any) -> "Value":
        return _syntax("add", other, self)

    def __mul__(self, other: Any) -> "Value":
        return _syntax("multiply", self, other)

    def __rmul__(self, other: Any) -> "Value":
        return _syntax("multiply", other, self)

    def __truediv__(self, other: Any) -> "Value":
        return _syntax("divide", self, other)

    def __rtruediv__(self, other: Any) -> "Value":
        return _syntax("divide", other, self)

    def __str__(self) -> str:
        return str(self._node)

    def __repr__(self) -> str:
        return f"<Value {self._node}: {self.type_signature}>"


def to_value(value: Any, type_spec: Any = None, *, parameter_type_hint: Any = None) -> Value:
    """Returns a constant, a computation or a container of values as a traced value.

    A polymorphic function needs `parameter_type_hint`, or a function type as `type_spec`.
    """
    spec = None if type_spec is None else to_type(type_spec)
    if isinstance(value, Polymorphic) and spec is None:
        hint = None if parameter_type_hint is None else to_type(parameter_type_hint)
        value = value.for_argument(hint)
    result = coerce(value, spec)
    if spec is not None:
        spec.check_assignable_from(result.type_signature, "the value")
    return result


def coerce(value: Any, hint: Type | None) -> Value:
    """Like `to_value`, but leaves it to the caller to check that the result fits `hint`."""
    return Value(to_node(value, hint), current_context())


def to_node(value: Any, hint: Type | None = None) -> ir.Node:
    """Returns the node for `value`, made to fit the type `hint` where that is possible.

    Constants take the hint's dtype, named elements its order, and a struct of placed values is
    zipped if the hint is placed. The hint may hold variables. The caller checks the result.
    """
    if isinstance(value, Polymorphic):
        if not isinstance(hint, FunctionType):
            raise TypeError(f"{value!r} is polymorphic. Give it parameter types to use it here.")
        value = value.for_argument(hint.parameter)
    if isinstance(value, Computation):
        value = Value(ir.widen(value.ir, value.type_signature), value.owner)
    if isinstance(value, Value):
        node, spec = _in_scope(value), value.type_signature
        if not (isinstance(spec, StructType) and isinstance(hint, StructType | FederatedType)):
            return node
        if not contains(hint, AbstractType) and hint.is_assignable_from(spec):
            return node
        return _struct(spec.names, list(value), spec.python_container, hint)
    if (parts := containers.take_apart(value)) is not None:
        return _struct(*parts, type(value), hint)
    if isinstance(value, ir.Node):
        return value
    if isinstance(value, PlacementLiteral):
        return ir.Placement(value)
    if isinstance(hint, TensorType):
        value = from_python(value, TensorType(hint.dtype, None), "a constant")
    return ir.Literal(value)


def _struct(names: containers.Names, elements: Any, container: Any, hint: Type | None) -> ir.Node:
    if isinstance(hint, FederatedType):
        struct = _struct(names, elements, container, hint.member)
        if not contains(struct.type_signature, FederatedType):
            return struct
        return to_node(_syntax("zip", Value(struct, current_context())))
    hints: list[Type | None] = [None] * len(names)
    if isinstance(hint, StructType) and len(hint) == len(names):
        hints = list(hint)
        if names != hint.names and None not in names and set(names) == set(hint.names):
            elements = [elements[index] for index in containers.match_names(names, hint.names)]
            names, container = hint.names, hint.python_container
        elif container and issubclass(container, tuple) and not any(hint.names):
            names, container = hint.names, tuple if any(names) else container
    return ir.Struct(zip(names, map(to_node, elements, hints), strict=True), container)


def _in_scope(value: Value) -> ir.Node:
    """Returns the node, unless its names belong to a trace that has ended."""
    if value._node.free_variables and value._owner is not None:
        context: Context | None = current_context()
        while context is not value._owner:
            if not isinstance(context, Trace):
                raise ContextError(
                    f"A traced value of type {value.type_signature} was used outside the "
                    "computation that made it. Pass it as an argument instead."
                )
            context = context.parent
    return value._node

"""Traced values, and the trace that records what is done with them."""

import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from fedplug import ir
from fedplug.registry import registry
from fedplug.tracing.arguments import pack_arguments
from fedplug.tracing.computation import Computation, Polymorphic
from fedplug.tracing.context import Context, ContextError, check_within, current_context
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
from fedplug.values.tensors import infer_tensor_type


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
        return call(to_node(computation), argument, getattr(computation, "__name__", None))

    def infer_type(self, value: Any) -> Type:
        return to_node(value).type_signature


def current_trace(what: str) -> Trace:
    """Returns the trace that is being recorded, which `what` needs."""
    if not isinstance(context := current_context(), Trace):
        raise ContextError(f"{what} can only be used in the body of a `federated_computation`.")
    return context


def call(function: ir.Node, argument: Any, name: str | None = None) -> "Value":
    """Records a call, converting and zipping the argument as the parameter asks."""
    trace = current_trace("A traced function")
    parameter: Type | None = getattr(function.type_signature, "parameter", None)
    if parameter is None:
        return trace.bind(ir.Call(function))
    what = f"the argument of {name}" if name else "the argument"
    node = to_node(argument, parameter, what)
    try:
        parameter.check_assignable_from(node.type_signature, what)
    except TypeError as error:
        if contains(node.type_signature, FederatedType) and not contains(parameter, FederatedType):
            raise type(error)(f"{error} Map the function over a placed value instead.") from None
        raise
    return trace.bind(ir.Call(function, node))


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
        """The type of the data that it will have when the program runs."""
        return self._node.type_signature

    def _struct_type(self) -> StructType:
        spec = self.type_signature
        member = spec.member if isinstance(spec, FederatedType) else spec
        if not isinstance(member, StructType):
            raise TypeError(f"A value of type {spec} has no elements: it is not a struct.")
        return member

    def __getitem__(self, key: int | str | slice | range) -> "Value":
        """As in TFF, a slice keeps the names only if it is placed. A range always keeps them."""
        struct = self._struct_type()
        positions = range(len(struct))[key] if isinstance(key, slice) else key
        if isinstance(self.type_signature, FederatedType):
            return _syntax("select", self, positions)
        node = self._node
        if isinstance(positions, range):
            chosen = [(struct.names[i], self[i]._node) for i in positions]
            if isinstance(key, slice):
                return Value(ir.Struct([element for _, element in chosen], list), self._owner)
            return Value(ir.Struct(chosen), self._owner)
        position = struct.position(positions)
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

    def __dir__(self) -> list[str]:
        spec = self.type_signature
        names = getattr(spec.member if isinstance(spec, FederatedType) else spec, "names", ())
        return [*super().__dir__(), *filter(None, names)]

    def __len__(self) -> int:
        return len(self._struct_type())

    def __iter__(self) -> Iterator["Value"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError(
            "A traced value has no truth value, since it has no data yet. "
            "Branch inside a backend's computation instead."
        )

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"A traced value of type {self.type_signature} has no data yet. Pass it as an argument "
            "to a backend's computation, and do the maths there."
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> "Value":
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


def to_value(
    arg: Any, type_spec: Any = None, *, parameter_type_hint: Any = None, zip_if_needed: bool = True
) -> Value:
    """Returns a constant, a computation or a container of values as a traced value.

    A polymorphic function needs `parameter_type_hint`, or a function type as `type_spec`. A struct
    of placed values is zipped where `type_spec` asks for that, unless `zip_if_needed` is false.
    """
    spec = None if type_spec is None else to_type(type_spec)
    if isinstance(arg, Polymorphic) and spec is None:
        hint = None if parameter_type_hint is None else to_type(parameter_type_hint)
        arg = arg.for_argument(hint)
    result = coerce(
        arg, spec if zip_if_needed or not spec or not contains(spec, FederatedType) else None
    )
    if spec is not None:
        spec.check_assignable_from(result.type_signature, "the value")
    return result


def coerce(value: Any, hint: Type | None) -> Value:
    """Like `to_value`, but leaves it to the caller to check that the result fits `hint`."""
    return Value(to_node(value, hint), current_context())


def to_node(value: Any, hint: Type | None = None, what: str = "a value", path: str = "") -> ir.Node:
    """Returns the node for `value`, made to fit the type `hint` where that is possible.

    Constants take the hint's dtype, named elements its order, and a struct of placed values is
    zipped if the hint is placed. The hint may hold variables. The caller checks the result.
    Errors say that `value` lies at `path` within `what`.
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
        return _struct(spec.names, list(value), spec.python_container, hint, what, path)
    if isinstance(value, ir.Node):
        return value
    if isinstance(value, PlacementLiteral):
        return ir.Placement(value)
    parts = containers.take_apart(value)
    if parts is not None and not (isinstance(hint, TensorType) and hint.shape and _is_rows(value)):
        return _struct(*parts, type(value), hint, what, path)
    return _constant(value, hint, f"{what} at {path}" if path else what)


def _is_rows(value: Any) -> bool:
    """Tells whether `value` is nested lists of plain data, as a tensor may be written."""
    if type(value) in (list, tuple):
        return all(map(_is_rows, value))
    return np.isscalar(value) or isinstance(value, np.ndarray)


def _constant(value: Any, hint: Type | None, what: str) -> ir.Node:
    if isinstance(hint, TensorType):
        # The shape is the caller's to check.
        spec = TensorType(hint.dtype, () if np.isscalar(value) else None)
    else:
        try:
            spec = infer_tensor_type(value)
        except TypeError as error:
            raise TypeError(f"In {what}: {error}") from None
    return ir.Literal(from_python(value, spec, what))


def _struct(
    names: containers.Names, elements: Any, container: Any, hint: Type | None, what: str, path: str
) -> ir.Node:
    if isinstance(hint, FederatedType):
        struct = _struct(names, elements, container, hint.member, what, path)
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
    paths = [path + step for step in containers.steps(names)]
    nodes = map(to_node, elements, hints, [what] * len(names), paths)
    return ir.Struct(zip(names, nodes, strict=True), container)


def _in_scope(value: Value) -> ir.Node:
    """Returns the node, unless its names belong to a trace that has ended."""
    if value._node.free_variables:
        check_within(value._owner, "A traced value", value.type_signature)
    return value._node

"""The nodes of a program.

A node works out its type, hash and free variables from its children when it is made, so none of
them needs a traversal. Constructors check only what they can see: scopes are checked elsewhere.
"""

import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import attrs

from fedplug.types import (
    FunctionType,
    PlacementLiteral,
    PlacementType,
    StructType,
    TensorType,
    Type,
    struct_type,
    to_type,
)
from fedplug.types.core import named_elements
from fedplug.values import Array, from_python, infer_type

_CLOSED: frozenset[str] = frozenset()
_MOST_WRITTEN_OUT = 4096


@attrs.frozen(eq=False, repr=False, init=False, match_args=False)
class Node:
    """An immutable expression. `==` is exact; `trees_equal` allows renaming."""

    type_signature: Type
    children: tuple["Node", ...]
    free_variables: frozenset[str]
    # What, besides its class, type and children, makes this node itself.
    label: Hashable
    _hash: int

    def _set(
        self,
        spec: Type,
        label: Hashable,
        children: tuple["Node", ...] = (),
        free: frozenset[str] | None = None,
        **fields: object,
    ) -> None:
        if free is None:
            sets = [child.free_variables for child in children if child.free_variables]
            free = sets[0] if len(sets) == 1 else _CLOSED.union(*sets)
        fields.update(type_signature=spec, children=children, free_variables=free, label=label)
        fields["_hash"] = hash((type(self), spec, label, children))
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def arguments(self) -> tuple[Any, ...]:
        """Returns the arguments of the constructor call that makes this node."""
        raise NotImplementedError

    def with_children(self, children: Sequence["Node"]) -> "Node":
        """Returns this node over other children; itself if they are the same objects."""
        if len(children) != len(self.children):
            raise ValueError(f"Expected {len(self.children)} children, but got {len(children)}.")
        if all(map(operator.is_, children, self.children)):
            return self
        return self._rebuild(children)

    def _rebuild(self, children: Sequence["Node"]) -> "Node":
        return type(self)(*children)

    def _retains_type(self, children: Sequence["Node"]) -> bool:
        """Most rewrites keep every type, and then checking it again would be most of their cost."""
        pairs = zip(children, self.children, strict=True)
        return all(
            isinstance(new, Node)
            and (
                new.type_signature is old.type_signature or new.type_signature == old.type_signature
            )
            for new, old in pairs
        )

    def _over(self, children: Sequence["Node"], **fields: object) -> "Node":
        node = object.__new__(type(self))
        node._set(self.type_signature, self.label, tuple(children), None, **fields)
        return node

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        pending, seen = [(self, other)], set()
        while pending:
            left, right = pending.pop()
            if left is right or (id(left), id(right)) in seen:
                continue
            seen.add((id(left), id(right)))
            if left._summary() != right._summary():
                return False
            pending += zip(left.children, right.children, strict=True)
        return True

    def _summary(self) -> tuple[object, ...]:
        return self._hash, type(self), self.label, self.type_signature

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.arguments()  # A hash does not hold in another process.

    def __str__(self) -> str:
        from fedplug.ir.printing import compact  # It needs the classes below.

        return compact(self)

    def __repr__(self) -> str:
        from fedplug.ir.printing import constructor

        return constructor(self)


def require_node(value: object, what: str) -> Node:
    """Returns `value`, or raises TypeError if it is not a node."""
    if not isinstance(value, Node):
        raise TypeError(f"Expected {what} to be an IR node, but got {type(value).__name__}.")
    return value


def _text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"Expected {what} to be a nonempty string, but got {value!r}.")
    return value


class Reference(Node):
    """The value of a lambda's parameter or a block's local."""

    __slots__ = ("name",)
    name: str

    def __init__(self, name: str, type: Any) -> None:
        self._set(to_type(type), _text(name, "a name"), free=frozenset([name]), name=name)

    def arguments(self) -> tuple[Any, ...]:
        return self.name, self.type_signature


class _Named(Node):
    __slots__ = ("uri",)
    uri: str

    def __init__(self, uri: str, type: Any) -> None:
        self._set(to_type(type), _text(uri, "a URI"), uri=uri)

    def arguments(self) -> tuple[Any, ...]:
        return self.uri, self.type_signature


class Data(_Named):
    """A value that is stored elsewhere."""

    __slots__ = ()


class Intrinsic(_Named):
    """An operator or constant that a plugin defines, at one concrete type."""

    __slots__ = ()


class Literal(Node):
    """A constant tensor. A large one whose elements are all the same holds only one of them."""

    __slots__ = ("is_repeated", "value")
    value: Array
    is_repeated: bool

    def __init__(self, value: Any, type: Any = None) -> None:
        spec = infer_type(value) if type is None else to_type(type)
        if not isinstance(spec, TensorType):
            raise TypeError(f"A literal is a tensor, not {spec}.")
        array = from_python(value, spec, "a literal")
        content: Hashable
        if array.dtype.hasobject:
            content, repeated = tuple(array.flat), False
        else:
            content, repeated = _stored(array)
            # A view of the bytes is read-only, and apart from the caller's array.
            strides = (0,) * array.ndim if repeated else None
            array = array.__class__(array.shape, array.dtype, content, strides=strides)
        array.flags.writeable = False
        self._set(spec, (array.shape, content), value=array, is_repeated=repeated)

    def arguments(self) -> tuple[Any, ...]:
        return self.value[()], self.type_signature


def _stored(array: Array) -> tuple[bytes, bool]:
    """Returns an array's bytes, or those of one element that it repeats; and which."""
    if array.size <= _MOST_WRITTEN_OUT:
        return array.tobytes(), False
    first = array.flat[:1].tobytes()
    if not any(array.strides):
        return first, True
    content = array.tobytes()
    repeated = content.startswith(memoryview(content)[len(first) :])
    return first if repeated else content, repeated


class Placement(Node):
    """CLIENTS or SERVER, as a value."""

    __slots__ = ("literal",)
    literal: PlacementLiteral

    def __init__(self, literal: PlacementLiteral) -> None:
        if not isinstance(literal, PlacementLiteral):
            raise TypeError(f"A placement is CLIENTS or SERVER, not {literal!r}.")
        self._set(PlacementType(), literal, literal=literal)

    def arguments(self) -> tuple[Any, ...]:
        return (self.literal,)


class Compiled(Node):
    """A payload: a local function that only its backend can read.

    Content that is not bytes runs, but cannot be saved. `name` serves error messages alone.
    `site` tells apart the uses of a random payload while a program runs, and is not saved.
    """

    __slots__ = ("backend", "content", "name", "site")
    type_signature: FunctionType
    backend: str
    content: Hashable
    name: str | None
    site: int

    def __init__(
        self, backend: str, content: Hashable, type: Any, name: str | None = None, site: int = 0
    ) -> None:
        spec = to_type(type)
        if not isinstance(spec, FunctionType):
            raise TypeError(f"A payload is a function, not {spec}.")
        label = (_text(backend, "a backend's name"), content, site)
        self._set(spec, label, backend=backend, content=content, name=name, site=site)

    def arguments(self) -> tuple[Any, ...]:
        return self.backend, self.content, self.type_signature, self.name, self.site


class Lambda(Node):
    """A function. One with no parameter has None for its name and type."""

    __slots__ = ("parameter_name", "parameter_type", "result")
    type_signature: FunctionType
    parameter_name: str | None
    parameter_type: Type | None
    result: Node

    def __init__(self, name: str | None, type: Any, result: Node) -> None:
        spec = FunctionType(type, require_node(result, "a lambda's result").type_signature)
        name = None if type is None else _text(name, "a parameter's name")
        free = result.free_variables - {name}
        fields = {"parameter_name": name, "parameter_type": spec.parameter, "result": result}
        self._set(spec, name, (result,), free, **fields)

    def arguments(self) -> tuple[Any, ...]:
        return self.parameter_name, self.parameter_type, self.result

    def _rebuild(self, children: Sequence[Node]) -> Node:
        return Lambda(self.parameter_name, self.parameter_type, *children)


class Block(Node):
    """Locals, each in scope for those after it, and a result."""

    __slots__ = ("locals", "result")
    locals: tuple[tuple[str, Node], ...]
    result: Node

    def __init__(self, locals: Iterable[tuple[str, Node]], result: Node) -> None:
        bound = tuple((_text(n, "a local's name"), require_node(v, "a local")) for n, v in locals)
        live = set(require_node(result, "a block's result").free_variables)
        for name, value in reversed(bound):
            live.discard(name)
            live |= value.free_variables
        names = tuple(name for name, _ in bound)
        children = (*(value for _, value in bound), result)
        spec = result.type_signature
        self._set(spec, names, children, frozenset(live), locals=bound, result=result)

    def arguments(self) -> tuple[Any, ...]:
        return list(self.locals), self.result

    def _rebuild(self, children: Sequence[Node]) -> Node:
        return Block(zip((name for name, _ in self.locals), children, strict=False), children[-1])


class Call(Node):
    """A function applied to an argument, or to none."""

    __slots__ = ("argument", "function")
    function: Node
    argument: Node | None

    def __init__(self, fn: Node, arg: Node | None = None) -> None:
        given = None if arg is None else require_node(arg, "an argument").type_signature
        result = result_of_call(require_node(fn, "a function").type_signature, given)
        self._set(
            result, arg is None, (fn,) if arg is None else (fn, arg), function=fn, argument=arg
        )

    def arguments(self) -> tuple[Any, ...]:
        return self.children

    def _rebuild(self, children: Sequence[Node]) -> Node:
        if not self._retains_type(children):
            return Call(*children)
        return self._over(children, function=children[0], argument=self.argument and children[1])


def result_of_call(function: Type, argument: Type | None) -> Type:
    """Returns the type of a call, or raises TypeError if there can be no such call."""
    if not isinstance(function, FunctionType):
        raise TypeError(f"A value of type {function} cannot be called.")
    if function.parameter is not None and argument is not None:
        function.parameter.check_assignable_from(argument, "the argument")
    elif function.parameter is not argument:
        raise TypeError(f"A function of type {function} was given {argument or 'no argument'}.")
    return function.result


class Struct(Node):
    """A tuple of nodes, or of `(name, node)` pairs."""

    __slots__ = ()
    type_signature: StructType

    def __init__(self, elements: Any, container: type[Any] | None = None) -> None:
        names, nodes = named_elements(elements)
        types = [require_node(node, "a struct's element").type_signature for node in nodes]
        self._set(struct_type(zip(names, types, strict=True), container), None, nodes)

    @property
    def elements(self) -> tuple[tuple[str | None, Node], ...]:
        """Each element's name, or None, and its node."""
        return tuple(zip(self.type_signature.names, self.children, strict=True))

    def arguments(self) -> tuple[Any, ...]:
        elements = [(name, node) if name else node for name, node in self.elements]
        container = self.type_signature.python_container
        return (elements,) if container is None else (elements, container)

    def _rebuild(self, children: Sequence[Node]) -> Node:
        if self._retains_type(children):
            return self._over(children)
        spec = self.type_signature
        return Struct(zip(spec.names, children, strict=True), spec.python_container)


class Selection(Node):
    """One element of a struct. `index` is set even where the element was chosen by name."""

    __slots__ = ("index", "name", "source")
    source: Node
    name: str | None
    index: int

    def __init__(self, source: Node, name: str | None = None, index: int | None = None) -> None:
        spec = require_node(source, "a selection's source").type_signature
        if not isinstance(spec, StructType):
            raise TypeError(f"Only a struct can be selected from, not {spec}.")
        key = index if name is None else name
        if key is None or (name is not None and index is not None):
            raise ValueError("Select either by name or by index.")
        try:
            index = spec.position(key)
        except LookupError as error:
            raise ValueError(*error.args) from None
        self._set(spec[index], (name, index), (source,), source=source, name=name, index=index)

    def arguments(self) -> tuple[Any, ...]:
        return (self.source, self.name) if self.name else (self.source, None, self.index)

    def _rebuild(self, children: Sequence[Node]) -> Node:
        # A narrower source may have lost the name.
        [source] = children
        if self.name and self.name in getattr(source.type_signature, "names", ()):
            return Selection(source, name=self.name)
        return Selection(source, index=self.index)

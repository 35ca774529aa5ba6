"""The types of values, and which may stand for which."""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeAlias, overload

import attrs
import numpy as np

from fedplug.types import containers
from fedplug.types.composites import spec_fields
from fedplug.types.containers import Names
from fedplug.types.dtypes import DType, dtype_name, to_dtype
from fedplug.types.layout import indented
from fedplug.types.placements import SERVER, PlacementLiteral
from fedplug.types.shapes import Shape, is_shape, shape_fits, to_shape

# A step of a path, the part of a target type there, and the part of a source type.
_Part: TypeAlias = tuple[str, "Type", "Type"]
# TensorFlow's and JAX's descriptions of an array.
_TENSOR_SPECS = ("TensorSpec", "RaggedTensorSpec", "ShapeDtypeStruct")


class TypeNotAssignableError(TypeError):
    """A value of one type was given where another is needed."""


class TypesNotEquivalentError(TypeNotAssignableError):
    """One of two types is not assignable from the other."""


class TypesNotIdenticalError(TypeError):
    """Two types differ, if only in their Python containers."""


class Type:
    """The base of all types. Types are immutable, and `str` gives their notation."""

    __slots__ = ()

    def __bool__(self) -> Literal[True]:
        return True  # `<>` has no elements, but must not read as the lack of a type.

    def children(self) -> tuple["Type", ...]:
        """Returns the types that this one is made of."""
        return ()

    def with_children(self, children: Iterable["Type"]) -> "Type":
        """Returns the same kind of type, made of `children`."""
        return self

    def _parts(self, source: Any) -> Iterable[_Part] | None:
        """Returns what must be assignable within `source`, or None if it cannot be."""
        return ()

    def _difference(self, source: "Type") -> _Part | None:
        if self is source:
            return None
        kind = StructType if isinstance(self, StructType) else type(self)
        parts = self._parts(source) if isinstance(source, kind) else None
        if parts is None:
            return "", self, source
        for step, target_part, source_part in parts:
            if found := target_part._difference(source_part):
                return step + found[0], found[1], found[2]
        return None

    def is_assignable_from(self, source: "Type") -> bool:
        """Tells whether a value of type `source` may be used as one of this type."""
        return self._difference(source) is None

    def is_equivalent_to(self, other: "Type") -> bool:
        """Tells whether each type is assignable from the other."""
        return self.is_assignable_from(other) and other.is_assignable_from(self)

    def check_assignable_from(self, source: "Type", what: str = "a value") -> None:
        """Raises unless `source` is assignable to this type, and says where they differ."""
        if found := self._difference(source):
            path, expected, actual = found
            raise TypeNotAssignableError(
                f"Expected {what} to be assignable to type {self}, "
                f"but was of incompatible type {source}."
                + (f" At {path}, {actual} does not fit {expected}." if path else "")
            )

    def check_equivalent_to(self, other: "Type") -> None:
        """Raises unless each type is assignable from the other."""
        if found := self._difference(other) or other._difference(self):
            place = f" They differ at {found[0]}." if found[0] else ""
            raise TypesNotEquivalentError(f"{self} and {other} are not equivalent.{place}")

    def is_identical_to(self, other: "Type") -> bool:
        """Tells whether the types are equal, Python containers included."""
        return self == other

    def check_identical_to(self, other: "Type") -> None:
        """Raises unless the types are equal, Python containers included."""
        if self != other:
            raise TypesNotIdenticalError(f"{self!r} and {other!r} are not identical.")

    def compact_representation(self) -> str:
        """Returns the type's notation."""
        return str(self)

    def formatted_representation(self) -> str:
        """Returns the type's notation, with a line for each element of a struct."""
        return indented(str(self))


def to_type(spec: Any) -> Type:
    """Returns the type that `spec` describes.

    That is a type, a dtype, a `(dtype, shape)` pair, a TensorFlow spec, or a container of these.
    """
    if isinstance(spec, Type):
        return spec
    if isinstance(spec, np.ndarray | np.generic):
        raise TypeError(f"Expected a type, but got the value {spec!r}.")
    if _is_dtype(spec):
        return TensorType(spec)
    if type(spec) in (tuple, list):
        if len(spec) == 2 and _is_dtype(spec[0]) and is_shape(spec[1]):
            return TensorType(*spec)
        if _is_named(spec):
            return StructType([spec])
        if any(map(_is_named, spec)):
            return StructType(spec)
    if (parts := containers.take_apart(spec)) is not None:
        elements = zip(*parts, strict=True)
        if isinstance(spec, containers.Struct):
            return StructType(elements)
        return StructWithPythonType(elements, type(spec))
    if hasattr(spec, "element_spec"):
        return SequenceType(spec.element_spec)
    if (fields := spec_fields(spec)) is not None:
        return StructWithPythonType(fields, spec.value_type)
    if type(spec).__name__ in _TENSOR_SPECS:
        return TensorType(spec.dtype, spec.shape)
    if isinstance(spec, str):
        raise TypeError(f"{spec!r} does not describe a type. Read text with `parse_type`.")
    raise TypeError(
        f"{spec!r} does not describe a type. Give a dtype such as np.float32, a fedplug type, "
        "or a tuple, list, dict or record of them."
    )


def tensorflow_to_type(obj: Any) -> Type:
    """Returns the type for TensorFlow's dtypes and specs, or containers of them."""
    return to_type(obj)


def _is_dtype(spec: object) -> bool:
    return isinstance(spec, type | np.dtype) or hasattr(type(spec), "as_numpy_dtype")


def _is_named(element: Any) -> bool:
    return (
        type(element) in (tuple, list) and len(element) == 2 and isinstance(element[0], str | None)
    )


def named_elements(elements: Any) -> tuple[Names, tuple[Any, ...]]:
    """Splits a container, or items that may be `(name, item)` pairs, into names and items."""
    if isinstance(elements, StructType):
        return elements.names, elements.children()
    if (parts := containers.take_apart(elements)) and any(parts[0]):
        return containers.checked_names(parts[0]), tuple(parts[1])
    pairs = [element if _is_named(element) else (None, element) for element in elements]
    return containers.checked_names(name for name, _ in pairs), tuple(item for _, item in pairs)


def contains(
    type_signature: Type, predicate: Callable[[Type], bool] | type[Type] | tuple[type[Type], ...]
) -> bool:
    """Tells whether a type, or any within it, passes a test or is of one of some classes."""
    if isinstance(predicate, type | tuple):
        found = isinstance(type_signature, predicate)
    else:
        found = bool(predicate(type_signature))
    return found or any(contains(child, predicate) for child in type_signature.children())


@attrs.frozen(cache_hash=True, repr=False)
class TensorType(Type):
    """An array. None stands for an unknown size, or, as the shape, for an unknown rank."""

    dtype: DType = attrs.field(converter=to_dtype)
    shape: Shape = attrs.field(default=(), converter=to_shape)

    def _parts(self, source: "TensorType") -> Iterable[_Part] | None:
        return () if self.dtype == source.dtype and shape_fits(source.shape, self.shape) else None

    def __str__(self) -> str:
        name = dtype_name(self.dtype)
        if self.shape is None:
            return f"'{name}'(shape=None)"
        dims = ",".join("?" if dim is None else str(dim) for dim in self.shape)
        return f"{name}[{dims}]" if dims else name

    def __repr__(self) -> str:
        shape = "" if self.shape == () else f", {self.shape}"
        return f"TensorType({dtype_name(self.dtype)!r}{shape})"


@attrs.frozen(eq=False, repr=False, init=False)
class StructType(Type):
    """An ordered tuple of types, each with an optional name."""

    names: Names
    _types: tuple[Type, ...]
    # The class that values of this type have in Python, if there is one.
    python_container: type[Any] | None
    _hash: int

    def __init__(self, elements: Any) -> None:
        self._fill(elements, None)

    @staticmethod
    def named(**elements: Any) -> "StructType":
        """Returns the struct of the keyword arguments."""
        return StructType(elements)

    @staticmethod
    def unnamed(*elements: Any) -> "StructType":
        """Returns the struct of the arguments."""
        return StructType((None, element) for element in elements)

    def _fill(self, elements: Any, container: type[Any] | None) -> None:
        names, specs = named_elements(elements)
        types = tuple(map(to_type, specs))
        self.__attrs_init__(names, types, container, hash((names, types)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StructType):
            return NotImplemented
        same_form = self.names == other.names and self.python_container is other.python_container
        return same_form and self._types == other._types

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return struct_type, (list(self.items()), self.python_container)

    def items(self) -> Iterator[tuple[str | None, Type]]:
        """Yields each element's name and type."""
        return zip(self.names, self._types, strict=True)

    def position(self, key: int | str) -> int:
        """Returns the position, from 0, of the element with a name or an index."""
        if isinstance(key, str):
            if key not in self.names:
                raise KeyError(f"{self} has no element named {key!r}.")
            return self.names.index(key)
        if not -len(self) <= operator.index(key) < len(self):
            raise IndexError(f"{self} has no element at index {key}.")
        return operator.index(key) % len(self)

    def steps(self) -> list[str]:
        """Returns the step of a path, as errors print it, that leads to each element."""
        return containers.steps(self.names)

    def children(self) -> tuple[Type, ...]:
        return self._types

    def with_children(self, children: Iterable[Type]) -> "StructType":
        return struct_type(zip(self.names, children, strict=True), self.python_container)

    def _parts(self, source: "StructType") -> Iterable[_Part] | None:
        names = zip(self.names, source.names, strict=False)
        if len(self) != len(source) or any(have not in (None, want) for want, have in names):
            return None
        return zip(self.steps(), self._types, source._types, strict=True)

    def __len__(self) -> int:
        return len(self._types)

    def __iter__(self) -> Iterator[Type]:
        return iter(self._types)

    @overload
    def __getitem__(self, key: int | str) -> Type: ...

    @overload
    def __getitem__(self, key: slice) -> tuple[Type, ...]: ...

    def __getitem__(self, key: int | str | slice) -> Type | tuple[Type, ...]:
        return self._types[key if isinstance(key, slice) else self.position(key)]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(None, self.names)]

    def __getattr__(self, name: str) -> Type:
        if name == "names" or name not in self.names:
            raise AttributeError(f"The struct type has no element named {name!r}.")
        return self[name]

    def __str__(self) -> str:
        return containers.struct_notation(self.items())

    def __repr__(self) -> str:
        elements = [(name, t) if name else t for name, t in self.items()]
        container = f", {self.python_container.__name__}" if self.python_container else ""
        return f"{type(self).__name__}({elements!r}{container})"


class StructWithPythonType(StructType):
    """A struct whose values have a given Python container, such as a named tuple."""

    __slots__ = ()

    def __init__(self, elements: Any, container_type: type[Any]) -> None:
        if not isinstance(container_type, type):
            raise TypeError(f"A container is a class, such as tuple, not {container_type!r}.")
        self._fill(elements, container_type)


def struct_type(elements: Any, container: type[Any] | None) -> StructType:
    """Returns a struct type, with a Python container if one is given."""
    if container is None or container is containers.Struct:
        return StructType(elements)
    return StructWithPythonType(elements, container)


@attrs.frozen(cache_hash=True)
class SequenceType(Type):
    """Any number of elements of one type, in order."""

    element: Type = attrs.field(converter=to_type)

    def __attrs_post_init__(self) -> None:
        if contains(self.element, (FederatedType, FunctionType, SequenceType)):
            raise TypeError(f"A sequence holds tensors and structs of them, not {self.element}.")

    def children(self) -> tuple[Type, ...]:
        return (self.element,)

    def with_children(self, children: Iterable[Type]) -> Type:
        return SequenceType(*children)

    def _parts(self, source: "SequenceType") -> Iterable[_Part]:
        return [("", self.element, source.element)]

    def __str__(self) -> str:
        return f"{self.element}*"


@attrs.frozen(cache_hash=True)
class FunctionType(Type):
    """A function of one parameter, or of none."""

    parameter: Type | None = attrs.field(converter=attrs.converters.optional(to_type))
    result: Type = attrs.field(converter=to_type)

    def children(self) -> tuple[Type, ...]:
        return (self.result,) if self.parameter is None else (self.parameter, self.result)

    def with_children(self, children: Iterable[Type]) -> Type:
        *parameter, result = children
        return FunctionType(parameter[0] if parameter else None, result)

    def _parts(self, source: "FunctionType") -> Iterable[_Part] | None:
        result = ("(result)", self.result, source.result)
        if self.parameter is None or source.parameter is None:
            return [result] if self.parameter is source.parameter else None
        return [("(parameter)", source.parameter, self.parameter), result]

    def __str__(self) -> str:
        return f"({self.parameter or ''} -> {self.result})"


@attrs.frozen(cache_hash=True)
class FederatedType(Type):
    """A value at a placement. By default the clients' values may differ."""

    member: Type = attrs.field(converter=to_type)
    placement: PlacementLiteral
    all_equal: bool = attrs.field(default=False, converter=bool)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.placement, PlacementLiteral):
            raise TypeError(f"A placement is CLIENTS or SERVER, not {self.placement!r}.")
        if contains(self.member, (FederatedType, FunctionType)):
            raise TypeError(f"{self.member} cannot be placed: it holds a function or a placement.")
        if self.placement is SERVER:
            object.__setattr__(self, "all_equal", True)

    def children(self) -> tuple[Type, ...]:
        return (self.member,)

    def with_children(self, children: Iterable[Type]) -> Type:
        [member] = children
        return FederatedType(member, self.placement, self.all_equal)

    def _parts(self, source: "FederatedType") -> Iterable[_Part] | None:
        if self.placement is not source.placement or (self.all_equal and not source.all_equal):
            return None
        return [("", self.member, source.member)]

    def __str__(self) -> str:
        member = self.member if self.all_equal else f"{{{self.member}}}"
        return f"{member}@{self.placement}"


@attrs.frozen(cache_hash=True)
class AbstractType(Type):
    """A type variable in a signature."""

    label: str

    def _parts(self, source: "AbstractType") -> Iterable[_Part]:
        raise TypeError(f"The abstract types {self} and {source} cannot be compared.")

    def __str__(self) -> str:
        return self.label


@attrs.frozen(cache_hash=True)
class PlacementType(Type):
    """The type of CLIENTS and SERVER themselves."""

    def __str__(self) -> str:
        return "placement"

"""Checks Python values against a type on the way in, and dresses results on the way out."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

import attrs
import numpy as np

from fedplug.types import (
    STRING,
    FederatedType,
    SequenceType,
    StructType,
    TensorType,
    Type,
    containers,
    struct_type,
    to_type,
)
from fedplug.types.shapes import shape_fits
from fedplug.values.references import ClientReference, Deferred
from fedplug.values.representation import PerClient
from fedplug.values.rows import Nested, Zipped, as_nested, as_zipped
from fedplug.values.tensors import infer_tensor_type, to_array

_DTYPE, _SHAPE = operator.attrgetter("dtype"), operator.attrgetter("shape")


@attrs.frozen
class _Place:
    """Where a value lies within what the caller gave."""

    what: str
    path: str = ""
    client: int | None = None

    def then(self, step: str) -> "_Place":
        return _Place(self.what, self.path + step, self.client)

    def mismatch(self, value: Any, spec: Type, reason: object) -> TypeError:
        path = f" at {self.path}" if self.path else ""
        client = "" if self.client is None else f", for client {self.client}"
        return TypeError(
            f"In {self.what}{path}{client}: expected {spec}, but got {_describe(value)}: {reason}."
        )


# Gives the place of a row. Rows are many, so a place is worked out only when it is needed.
_Locate: TypeAlias = Callable[[int], _Place]


def from_python(value: Any, spec: Type, what: str = "the argument") -> Any:
    """Returns the representation of `value`, which may share its arrays."""
    return _convert([value], spec, lambda _: _Place(what))[0]


def _describe(value: Any) -> str:
    try:
        text = str(infer_type(value))
    except (TypeError, ValueError):
        return type(value).__name__
    return text if len(text) <= 200 else f"{text[:200]}..."


def _convert(rows: Sequence[Any], spec: Type, locate: _Locate) -> Sequence[Any]:
    match spec:
        case TensorType():
            return _tensors(rows, spec, locate)
        case StructType():
            return _structs(rows, spec, locate)
        case SequenceType():
            return _sequences(rows, spec, locate)
        case FederatedType(all_equal=True):
            return _convert(rows, spec.member, locate)
        case FederatedType():
            return [_clients(row, spec, locate(index)) for index, row in enumerate(rows)]
    if len(rows):
        raise locate(0).mismatch(rows[0], spec, "such a value cannot be given from Python")
    return rows


def _tensors(rows: Sequence[Any], spec: TensorType, locate: _Locate) -> Sequence[Any]:
    if spec.dtype != STRING and spec.shape is not None:
        if isinstance(rows, np.ndarray) or (spec.shape == () and len(rows) > 1):
            try:
                return to_array(rows, TensorType(spec.dtype, (None, *spec.shape)))  # type: ignore[return-value]
            except TypeError:
                pass  # The loop below finds the row at fault.
        elif (
            set(map(type, rows)) == {np.ndarray}
            and set(map(_DTYPE, rows)) == {spec.dtype}
            and all(shape_fits(shape, spec.shape) for shape in set(map(_SHAPE, rows)))
        ):
            return rows
    arrays = []
    for index, row in enumerate(rows):
        try:
            arrays.append(to_array(row, spec))
        except TypeError as error:
            raise locate(index).mismatch(row, spec, error) from None
    return arrays


def _structs(rows: Sequence[Any], spec: StructType, locate: _Locate) -> Sequence[Any]:
    if not (set(map(type, rows)) <= {tuple, list} and set(map(len, rows)) <= {len(spec)}):
        bound = []
        for index, row in enumerate(rows):
            try:
                bound.append(containers.bind(row, spec.names))
            except TypeError as error:
                raise locate(index).mismatch(row, spec, error) from None
        rows = bound

    def column(position: int, elements: Sequence[Any]) -> Sequence[Any]:
        return _convert(elements, spec[position], lambda i: locate(i).then(spec.steps()[position]))

    columns = as_zipped(rows, len(spec)).columns
    return Zipped(tuple(map(column, range(len(spec)), columns)), len(rows))


def _check_iterable(value: Any, spec: Type, place: _Place, reason: str) -> None:
    unordered_or_text = isinstance(value, str | bytes | Mapping | Set)
    if unordered_or_text or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise place.mismatch(value, spec, reason)


def _sequences(rows: Sequence[Any], spec: SequenceType, locate: _Locate) -> Sequence[Any]:
    if not set(map(type, rows)) <= {tuple, list}:
        return [_sequence(row, spec, locate(index)) for index, row in enumerate(rows)]
    nested = as_nested(rows)

    def locate_element(index: int) -> _Place:
        row = int(np.searchsorted(nested.offsets, index, "right")) - 1
        return locate(row).then(f"[{index - nested.offsets[row]}]")

    return Nested(_convert(nested.elements, spec.element, locate_element), nested.offsets)


def _sequence(value: Any, spec: SequenceType, place: _Place) -> Iterable[Any]:
    _check_iterable(value, spec, place, "a sequence is a list or another ordered iterable")
    if not isinstance(value, Sequence | Iterator | np.ndarray):
        return Stream(value, spec.element, place)
    elements: Any = value if isinstance(value, np.ndarray) else list(value)
    return _convert(elements, spec.element, lambda index: place.then(f"[{index}]"))


def _clients(value: Any, spec: FederatedType, place: _Place) -> PerClient:
    _check_iterable(value, spec, place, "give a list with one value for each client")
    members: Any = value if isinstance(value, list | np.ndarray) else list(value)
    if isinstance(members, np.ndarray) or ClientReference not in set(map(type, members)):
        return PerClient(
            _convert(members, spec.member, lambda i: _Place(place.what, place.path, i))
        )
    convert = functools.partial(_member, spec.member, place)
    held = [
        Deferred(member, index, convert)
        if type(member) is ClientReference
        else convert(member, index)
        for index, member in enumerate(members)
    ]
    return PerClient(held, deferred=True)


def _member(spec: Type, place: _Place, value: Any, client: int) -> Any:
    return _convert([value], spec, lambda _: _Place(place.what, place.path, client))[0]


class StreamError(TypeError):
    """An element of a lazy sequence has the wrong type. Whatever was reading it is not at fault."""


@attrs.frozen(eq=False)
class Stream:
    """A sequence that is read, and checked, only when it is needed. It may be endless."""

    source: Iterable[Any]
    element_type: Type
    _place: _Place = attrs.field(default=_Place("a sequence"))

    def __iter__(self) -> Iterator[Any]:
        return (self._checked(*pair) for pair in enumerate(self.source))

    def _checked(self, index: int, element: Any) -> Any:
        try:
            rows = _convert([element], self.element_type, lambda _: self._place.then(f"[{index}]"))
        except TypeError as error:
            raise StreamError(*error.args) from None
        return rows[0]


def to_python(value: Any, spec: Type) -> Any:
    """Returns a represented value in its Python containers, sharing no array with it."""
    match spec:
        case TensorType():
            array = np.array(value, object if spec.dtype == STRING else None)
            return array if array.ndim else array[()]
        case StructType():
            elements = list(map(to_python, value, spec))
            return containers.build(spec.python_container, spec.names, elements)
        case SequenceType():
            return [to_python(element, spec.element) for element in value]
        case FederatedType(all_equal=True):
            return to_python(value, spec.member)
        case FederatedType():
            if isinstance(value.members, np.ndarray):
                return list(value.members.copy())
            return [to_python(member, spec.member) for member in value.members]
    return value


def _leaf_type(value: Any) -> Type:
    return to_type(value) if hasattr(type(value), "element_spec") else infer_tensor_type(value)


def infer_type(value: Any, of_leaf: Callable[[Any], Type] = _leaf_type) -> Type:
    """Returns the type of a Python value. A list is a struct, as is any other container.

    `of_leaf` gives the type of whatever is no container.
    """
    if (parts := containers.take_apart(value)) is None:
        return of_leaf(value)
    types = [infer_type(element, of_leaf) for element in parts[1]]
    return struct_type(zip(parts[0], types, strict=True), type(value))

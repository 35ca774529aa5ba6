"""Checks Python values against a type on the way in, and dresses results on the way out."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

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
from fedplug.types.core import shape_fits
from fedplug.values.representation import PerClient
from fedplug.values.rows import Nested, Zipped, as_nested, as_zipped
from fedplug.values.tensors import infer_tensor_type, to_array

_DTYPE, _SHAPE = operator.attrgetter("dtype"), operator.attrgetter("shape")


@attrs.define(auto_exc=True)
class _MismatchError(Exception):
    """Gathers its location as it passes outward through each container."""

    row: int
    value: Any
    spec: Type
    reason: str
    path: str = ""
    client: int | None = None


def from_python(value: Any, spec: Type, what: str = "the argument") -> Any:
    """Returns the representation of `value`, which may share its arrays."""
    try:
        return _convert([value], spec)[0]
    except _MismatchError as mismatch:
        place = f" at {mismatch.path}" if mismatch.path else ""
        client = "" if mismatch.client is None else f", for client {mismatch.client}"
        raise TypeError(
            f"In {what}{place}{client}: expected {mismatch.spec}, "
            f"but got {_describe(mismatch.value)}: {mismatch.reason}."
        ) from None


def _describe(value: Any) -> str:
    try:
        text = str(infer_type(value))
    except (TypeError, ValueError):
        return type(value).__name__
    return text if len(text) <= 200 else f"{text[:200]}..."


def _convert(rows: Sequence[Any], spec: Type) -> Sequence[Any]:
    match spec:
        case TensorType():
            return _tensors(rows, spec)
        case StructType():
            return _structs(rows, spec)
        case SequenceType():
            return _sequences(rows, spec)
        case FederatedType(all_equal=True):
            return _convert(rows, spec.member)
        case FederatedType():
            return [_clients(index, row, spec) for index, row in enumerate(rows)]
    if len(rows):
        raise _MismatchError(0, rows[0], spec, "such a value cannot be given from Python")
    return rows


def _tensors(rows: Sequence[Any], spec: TensorType) -> Sequence[Any]:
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
            raise _MismatchError(index, row, spec, str(error)) from None
    return arrays


def _structs(rows: Sequence[Any], spec: StructType) -> Sequence[Any]:
    if not (set(map(type, rows)) <= {tuple, list} and set(map(len, rows)) <= {len(spec)}):
        bound = []
        for index, row in enumerate(rows):
            try:
                bound.append(containers.bind(row, spec.names))
            except TypeError as error:
                raise _MismatchError(index, row, spec, str(error)) from None
        rows = bound
    columns: list[Sequence[Any]] = []
    try:
        for column, element in zip(as_zipped(rows, len(spec)).columns, spec, strict=True):
            columns.append(_convert(column, element))
    except _MismatchError as mismatch:
        mismatch.path = spec.steps()[len(columns)] + mismatch.path
        raise
    return Zipped(tuple(columns), len(rows))


def _check_iterable(index: int, value: Any, spec: Type, reason: str) -> None:
    unordered_or_text = isinstance(value, str | bytes | Mapping | Set)
    if unordered_or_text or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise _MismatchError(index, value, spec, reason)


def _sequences(rows: Sequence[Any], spec: SequenceType) -> Sequence[Any]:
    if not set(map(type, rows)) <= {tuple, list}:
        sequences: list[Any] = []
        for index, row in enumerate(rows):
            _check_iterable(index, row, spec, "a sequence is a list or another ordered iterable")
            if not isinstance(row, Sequence | Iterator | np.ndarray):
                sequences.append(Stream(row, spec.element))
                continue
            try:
                elements = row if isinstance(row, np.ndarray) else list(row)
                sequences.append(_convert(elements, spec.element))  # type: ignore[arg-type]
            except _MismatchError as mismatch:
                mismatch.row, mismatch.path = index, f"[{mismatch.row}]{mismatch.path}"
                raise
        return sequences
    nested = as_nested(rows)
    try:
        return Nested(_convert(nested.elements, spec.element), nested.offsets)
    except _MismatchError as mismatch:
        row = int(np.searchsorted(nested.offsets, mismatch.row, "right")) - 1
        mismatch.row, mismatch.path = row, f"[{mismatch.row - nested.offsets[row]}]{mismatch.path}"
        raise


def _clients(index: int, value: Any, spec: FederatedType) -> PerClient:
    _check_iterable(index, value, spec, "give a list with one value for each client")
    members: Any = value if isinstance(value, list | np.ndarray) else list(value)
    try:
        return PerClient(_convert(members, spec.member))
    except _MismatchError as mismatch:
        mismatch.row, mismatch.client = index, mismatch.row
        raise


@attrs.frozen(eq=False)
class Stream:
    """A sequence that is read, and checked, only when it is needed. It may be endless."""

    source: Iterable[Any]
    element_type: Type

    def __iter__(self) -> Iterator[Any]:
        for index, element in enumerate(self.source):
            yield from_python(element, self.element_type, f"element {index} of a sequence")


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


def infer_type(value: Any) -> Type:
    """Returns the type of a Python value. A list is a struct, as is any other container."""
    if (parts := containers.take_apart(value)) is not None:
        names, elements = parts
        return struct_type(zip(names, map(infer_type, elements), strict=True), type(value))
    if hasattr(type(value), "element_spec"):
        return to_type(value)
    return infer_tensor_type(value)

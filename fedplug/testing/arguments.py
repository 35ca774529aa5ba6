"""Arguments to try a program on: made up from its type, or cut from an example."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from fedplug.types import (
    FederatedType,
    SequenceType,
    StructType,
    TensorType,
    Type,
    containers,
    dtype_kind,
)
from fedplug.values import from_python, to_python

# The last two split into uneven shards, and are one even and one odd.
CLIENT_COUNTS = (0, 1, 2, 8, 13)
_OPEN_SIZE = 3


@attrs.frozen
class Case:
    """An argument, and the number of clients to run it with."""

    argument: Any
    count: int

    def __str__(self) -> str:
        text = " ".join(str(self.argument).split())
        return f"{self.count} client{'s' * (self.count != 1)} and the argument {text:.200}"


def made_up(spec: Type | None, count: int) -> Case:
    """Returns an argument for `count` clients, the same each time, with small positive numbers.

    A sequence has `count` elements, except that the clients' own have from 0 to 3.
    """
    chance = np.random.default_rng(count)

    def make(part: Type, length: int) -> Any:
        match part:
            case TensorType():
                return _tensor(part, chance)
            case StructType():
                return tuple(make(element, length) for element in part)
            case SequenceType():
                return [make(part.element, length) for _ in range(length)]
            case FederatedType(all_equal=True):
                return make(part.member, length)
            case FederatedType():
                return [make(part.member, (client + 2) % 4) for client in range(count)]
        raise TypeError(f"No value of type {part} can be made up. Wrap it in a function of data.")

    return Case(None if spec is None else _dressed(make(spec, count), spec), count)


def _tensor(spec: TensorType, chance: "np.random.Generator") -> Any:
    shape = [_OPEN_SIZE if size is None else size for size in spec.shape or ()]
    match dtype_kind(spec.dtype):
        case "b":
            return chance.random(shape) < 0.5
        case "s":
            return chance.integers(1, 10, shape).astype(bytes).astype(object)
        case "i":
            return chance.integers(1, 10, shape)
        case "c":
            return chance.uniform(1, 10, shape) + 1j * chance.uniform(1, 10, shape)
    return chance.uniform(1, 10, shape)


def _dressed(value: Any, spec: Type) -> Any:
    return to_python(from_python(value, spec), spec)


def given(example: Any, spec: Type) -> Case:
    """Returns an example as a case, with NumPy values in the place of Python's."""
    argument = _dressed(example, spec)
    return Case(argument, next(map(len, _cohorts(argument, spec)), CLIENT_COUNTS[-1]))


def resized(case: Case, spec: Type, count: int) -> Case | None:
    """Returns a case with its clients cut or repeated to `count`, or None if it has none."""
    argument = _dressed(case.argument, spec)
    cohorts = list(_cohorts(argument, spec))
    if not cohorts or not case.count:
        return None
    for members in cohorts:
        members[:] = itertools.islice(itertools.cycle(list(members)), count)
    return Case(argument, count)


def all_alike(case: Case, spec: Type) -> Case | None:
    """Returns a case with the first client's values at every client, or None if it has none."""
    first = resized(case, spec, 1)
    return first and resized(first, spec, case.count)


def as_shared(value: Any, spec: Type) -> tuple[Type, Any]:
    """Returns the all-equal type and value for an argument whose clients are all alike."""
    if isinstance(spec, StructType):
        parts = list(map(as_shared, containers.bind(value, spec.names), spec))
        return spec.with_children(part for part, _ in parts), tuple(part for _, part in parts)
    if isinstance(spec, FederatedType) and not spec.all_equal:
        return FederatedType(spec.member, spec.placement, all_equal=True), value[0]
    return spec, value


def _cohorts(value: Any, spec: Type) -> Iterator[list[Any]]:
    if isinstance(spec, StructType):
        for pair in zip(containers.bind(value, spec.names), spec, strict=True):
            yield from _cohorts(*pair)
    elif isinstance(spec, FederatedType) and not spec.all_equal:
        yield value

"""The Python containers that stand for structs: how to take them apart and build them."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

Names: TypeAlias = tuple[str | None, ...]


class Struct:
    """A struct that has no other container. Select from it by position, key or attribute."""

    __slots__ = ("_names", "_values")

    def __init__(self, elements: Iterable[tuple[str | None, Any]]) -> None:
        pairs = list(elements)
        self._names: Names = tuple(name for name, _ in pairs)
        self._values = tuple(value for _, value in pairs)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, key: int | str | slice) -> Any:
        if isinstance(key, slice):
            return Struct(zip(self._names[key], self._values[key], strict=True))
        if isinstance(key, str) and key not in self._names:
            raise KeyError(key)
        return self._values[self._names.index(key) if isinstance(key, str) else key]

    def __getattr__(self, name: str) -> Any:
        if name in self.__slots__ or name not in self._names:
            raise AttributeError(f"The struct has no element {name!r}.")
        return self[name]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Struct):
            return NotImplemented
        return (self._names, self._values) == (other._names, other._values)

    def __hash__(self) -> int:
        return hash((self._names, self._values))

    def __repr__(self) -> str:
        return f"Struct({list(zip(self._names, self._values, strict=True))!r})"


def take_apart(value: Any) -> tuple[Names, Sequence[Any]] | None:
    """Returns the names and elements of a container, or None for anything else."""
    kind = type(value)
    if isinstance(value, tuple | list):
        return getattr(kind, "_fields", (None,) * len(value)), value
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError(f"A struct's keys must be strings, but they are {list(value)}.")
        return tuple(value), tuple(value.values())
    if isinstance(value, Struct):
        return value._names, value._values
    if attrs.has(kind):
        names = tuple(field.name for field in attrs.fields(kind))
    elif dataclasses.is_dataclass(kind):
        names = tuple(field.name for field in dataclasses.fields(kind))
    else:
        return None
    return names, [getattr(value, name) for name in names]


def build(container: Any, names: Names, elements: Sequence[Any]) -> Any:
    """Puts `elements` in a `container`, or with none in a dict if all are named, else a tuple."""
    if container is None:
        container = dict if names and None not in names else tuple
    if container is Struct:
        return Struct(zip(names, elements, strict=True))
    if issubclass(container, tuple | list):
        return container(*elements) if hasattr(container, "_fields") else container(elements)
    fields = dict(zip(map(str, names), elements, strict=True))
    if issubclass(container, collections.defaultdict):
        return container(None, fields)
    if issubclass(container, Mapping):
        return container(fields)
    if attrs.has(container):
        return container(**{str(f.alias): fields[f.name] for f in attrs.fields(container)})
    return container(**fields)


def match_names(given: Names, wanted: Names) -> Sequence[int]:
    """Returns, for each wanted element, the position of the given one that fills it.

    Fully named elements bind by name, and others by position.
    """
    if given and None not in given and None not in wanted and given != wanted:
        problems = [f"{name!r} is missing" for name in wanted if name not in given]
        problems += [f"{name!r} is not expected" for name in given if name not in wanted]
        if problems:
            raise TypeError(", ".join(problems))
        positions = {name: position for position, name in enumerate(given)}
        return [positions[name] for name in wanted]
    if len(given) != len(wanted):
        raise TypeError(f"it has {len(given)} elements, not {len(wanted)}")
    for position, (name, target) in enumerate(zip(given, wanted, strict=True)):
        if name is not None and name != target:
            expected = "unnamed" if target is None else f"named {target!r}"
            raise TypeError(f"element {position} is named {name!r}, but should be {expected}")
    return range(len(wanted))


def bind(value: Any, wanted: Names) -> Sequence[Any]:
    """Returns the elements of the container `value` in the order of the names `wanted`."""
    parts = take_apart(value)
    if parts is None:
        raise TypeError("it is not a tuple, list, dict or record")
    given, elements = parts
    if isinstance(value, tuple) and not any(wanted):
        given = (None,) * len(given)  # A named tuple is also a plain one.
    return [elements[position] for position in match_names(given, wanted)]

"""The Python containers that stand for structs: how to take them apart and build them."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from fedplug.types.composites import composite_fields, is_ragged

Names: TypeAlias = tuple[str | None, ...]


def checked_names(names: Iterable[object]) -> Names:
    """Returns the names of a struct's elements. An empty name is none."""
    checked: list[str | None] = []
    for name in names:
        if not isinstance(name, str | None):
            raise TypeError(f"An element's name is a string or None, not {name!r}.")
        checked.append(name or None)
    given = [name for name in checked if name]
    if len(set(given)) < len(given):
        raise ValueError(f"A struct's names must differ, but they are {given}.")
    return tuple(checked)


class Struct:
    """A struct that has no other container. Select from it by position, key or attribute."""

    __slots__ = ("_names", "_values")

    def __init__(self, elements: Iterable[tuple[str | None, Any]]) -> None:
        pairs = list(elements)
        self._names: Names = checked_names(name for name, _ in pairs)
        self._values = tuple(value for _, value in pairs)

    @classmethod
    def named(cls, /, **elements: Any) -> "Struct":
        """Returns the struct of the keyword arguments."""
        return cls(elements.items())

    @classmethod
    def unnamed(cls, *elements: Any) -> "Struct":
        """Returns the struct of the arguments."""
        return cls((None, element) for element in elements)

    def __dir__(self) -> list[str]:
        return [name for name in self._names if name]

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

    def __str__(self) -> str:
        return struct_notation(zip(self._names, self._values, strict=True))

    def __repr__(self) -> str:
        return f"Struct({list(zip(self._names, self._values, strict=True))!r})"


def steps(names: Names) -> list[str]:
    """Returns the step of a path, as errors print it, that leads to each element."""
    return [f".{name}" if name else f"[{index}]" for index, name in enumerate(names)]


def struct_notation(pairs: Iterable[tuple[str | None, object]]) -> str:
    """Returns elements as a struct prints them: `<a=1,2>`."""
    return f"<{','.join(f'{name}={item}' if name else str(item) for name, item in pairs)}>"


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
    if attrs.has(kind) or dataclasses.is_dataclass(kind):
        names = tuple(field.name for field in _record_fields(kind))
    elif not (names := composite_fields(kind) or ()):
        return None
    return names, [getattr(value, name) for name in names]


def _record_fields(kind: Any) -> Sequence[Any]:
    return attrs.fields(kind) if attrs.has(kind) else dataclasses.fields(kind)


def build(container: Any, names: Names, elements: Sequence[Any]) -> Any:
    """Puts `elements` in a `container`, or with none in a dict if all are named, else a tuple."""
    if container is None:
        container = dict if names and None not in names else tuple
    if container is Struct:
        return Struct(zip(names, elements, strict=True))
    if issubclass(container, tuple | list):
        if not hasattr(container, "_fields"):
            return container(elements)
        if set(names) != set(container._fields):
            return container(*elements)
    if None in names:
        raise TypeError(f"A {container.__name__} cannot hold a struct with unnamed elements.")
    fields = dict(zip(map(str, names), elements, strict=True))
    if issubclass(container, collections.defaultdict):
        return container(None, fields)
    if issubclass(container, Mapping):
        return container(fields)
    if is_ragged(container):
        return container.from_nested_row_splits(**fields, validate=False)
    if attrs.has(container) or dataclasses.is_dataclass(container):
        return _record(container, fields)
    return container(**fields)


def _record(container: Any, values: dict[str, Any]) -> Any:
    fields = _record_fields(container)
    later = {f.name: values.pop(f.name) for f in fields if not f.init and f.name in values}
    # attrs drops a private field's underscore in the constructor.
    aliases = {field.name: getattr(field, "alias", field.name) for field in fields}
    record = container(**{aliases.get(name, name): value for name, value in values.items()})
    for name, value in later.items():
        object.__setattr__(record, name, value)
    return record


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

"""Functions over structs: a `Struct`, a struct type, or a Python container."""

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from fedplug.support.naming import suggest
from fedplug.types import StructType, Type, containers
from fedplug.types.composites import composite_fields
from fedplug.types.containers import Struct

__all__ = [
    "Struct",
    "flatten",
    "from_container",
    "has_field",
    "is_same_structure",
    "iter_elements",
    "map_structure",
    "name_list",
    "name_list_with_nones",
    "name_to_index_map",
    "pack_sequence_as",
    "to_elements",
    "to_odict",
    "to_odict_or_tuple",
    "update_struct",
]


def _is_struct(value: Any) -> bool:
    if isinstance(value, Type):
        return isinstance(value, StructType)
    return not composite_fields(type(value)) and containers.take_apart(value) is not None


def _rebuilt(like: Any, elements: list[Any]) -> Any:
    container = Struct if isinstance(like, StructType) else type(like)
    return containers.build(container, tuple(name_list_with_nones(like)), elements)


def to_elements(struct: Any) -> list[tuple[str | None, Any]]:
    """Returns each element's name, or None, and its value."""
    if isinstance(struct, StructType):
        return list(struct.items())
    if (parts := containers.take_apart(struct)) is None:
        raise TypeError(
            f"Expected a Struct, tuple, list, dict or record, but got {type(struct).__name__}."
        )
    return list(zip(*parts, strict=True))


def iter_elements(struct: Any) -> Iterator[tuple[str | None, Any]]:
    """Yields each element's name, or None, and its value."""
    return iter(to_elements(struct))


def name_list_with_nones(struct: Any) -> list[str | None]:
    """Returns each element's name, or None."""
    return [name for name, _ in to_elements(struct)]


def name_to_index_map(structure: Any) -> dict[str, int]:
    """Returns the position of each named element."""
    return {name: index for index, name in enumerate(name_list_with_nones(structure)) if name}


def name_list(struct: Any) -> list[str]:
    """Returns the names of the elements that have one."""
    return list(name_to_index_map(struct))


def has_field(structure: Any, field: str) -> bool:
    """Tells whether an element has this name."""
    return field in name_to_index_map(structure)


def update_struct(structure: Any, /, **kwargs: Any) -> Any:
    """Returns a copy of `structure`, in the same container, with some named elements replaced."""
    names = name_list(structure)
    for name in kwargs:
        if name not in names:
            raise KeyError(f"The struct has no element named {name!r}.{suggest(name, names)}")
    pairs = to_elements(structure)
    return _rebuilt(structure, [kwargs.get(name, old) if name else old for name, old in pairs])


def _converted(struct: Any, make: Callable[[Any], Any], recursive: bool) -> Any:
    return make(
        [
            (name, _converted(value, make, True) if recursive and _is_struct(value) else value)
            for name, value in to_elements(struct)
        ]
    )


def _odict(pairs: list[tuple[str | None, Any]]) -> collections.OrderedDict[Any, Any]:
    if not all(names := [name for name, _ in pairs]):
        raise ValueError(f"Every element of a dict needs a name, but the names are {names}.")
    return collections.OrderedDict(pairs)


def _odict_or_tuple(pairs: list[tuple[str | None, Any]]) -> Any:
    return _odict(pairs) if any(name for name, _ in pairs) else tuple(value for _, value in pairs)


def from_container(value: Any, recursive: bool = False) -> Any:
    """Returns a container as a `Struct`."""
    return _converted(value, Struct, recursive)


def to_odict(struct: Any, recursive: bool = False) -> Any:
    """Returns a struct whose elements are all named as an `OrderedDict`."""
    return _converted(struct, _odict, recursive)


def to_odict_or_tuple(struct: Any, recursive: bool = True) -> Any:
    """Returns a named struct as an `OrderedDict`, and an unnamed one as a tuple."""
    return _converted(struct, _odict_or_tuple, recursive)


def _in_flat_order(struct: Any) -> list[tuple[int, Any]]:
    """Returns each element's position and value. A mapping's go by key, as in `tf.nest`."""
    pairs = list(enumerate(to_elements(struct)))
    if isinstance(struct, Mapping):
        pairs.sort(key=lambda pair: str(pair[1][0]))
    return [(position, value) for position, (_, value) in pairs]


def flatten(struct: Any) -> list[Any]:
    """Returns the leaves, depth first. A mapping's come in the order of its sorted keys."""
    if not _is_struct(struct):
        return [struct]
    return [leaf for _, value in _in_flat_order(struct) for leaf in flatten(value)]


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """Undoes `flatten`: returns `structure` with these leaves in place of its own."""
    leaves, wanted = list(flat_sequence), len(flatten(structure))
    if len(leaves) != wanted:
        raise ValueError(f"The struct has {wanted} leaves, but {len(leaves)} were given.")
    return _packed(structure, iter(leaves))


def _packed(struct: Any, leaves: Iterator[Any]) -> Any:
    if not _is_struct(struct):
        return next(leaves)
    packed = {position: _packed(value, leaves) for position, value in _in_flat_order(struct)}
    return _rebuilt(struct, [packed[position] for position in range(len(packed))])


def _outline(struct: Any) -> list[Any] | None:
    if not _is_struct(struct):
        return None
    names = name_list_with_nones(struct)
    return [(names[position], _outline(value)) for position, value in _in_flat_order(struct)]


def is_same_structure(a: Any, b: Any) -> bool:
    """Tells whether two structs have the same names and nesting."""
    return _outline(a) == _outline(b)


def map_structure(fn: Callable[..., Any], *structures: Any) -> Any:
    """Calls `fn` on the matching leaves of some structs, and nests the results as the first is."""
    if not structures:
        raise ValueError("map_structure needs at least one struct.")
    for position, other in enumerate(structures):
        if not is_same_structure(structures[0], other):
            raise TypeError(f"Struct {position} differs from the first in its names or nesting.")
    return pack_sequence_as(structures[0], map(fn, *map(flatten, structures)))

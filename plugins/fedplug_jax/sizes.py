"""Decides which of a parameter's unknown sizes are one and the same symbol.

Types do not say that images and labels are equally many, yet JAX combines them only if they share a
symbol. So sizes are tied together only as far as the function turns out to need.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import jax

from fedplug import StructType, TensorType, Type
from fedplug.types import tensor_leaves

T = TypeVar("T")

# For each unknown size, in order, the number of its symbol.
Ties: TypeAlias = tuple[int, ...]


def _unknown(spec: Type, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], int]]:
    """Yields, for each unknown size, the path of the struct that holds its tensor, and its axis."""
    if isinstance(spec, StructType):
        for index, element in enumerate(spec):
            yield from _unknown(element, (*path, index))
    elif isinstance(spec, TensorType):
        yield from ((path[:-1], axis) for axis, size in enumerate(spec.shape or ()) if size is None)


def count_unknown(spec: Type) -> int:
    """Returns the number of unknown sizes in a type."""
    return len(list(_unknown(spec)))


def _tie(keys: Iterable[Hashable]) -> Ties:
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(key, len(numbers)) for key in keys)


def loosest(spec: Type, attempt: Callable[[Ties], T]) -> tuple[Ties, T]:
    """Returns the loosest ties found for which `attempt` succeeds, or raises its last error."""
    places = list(_unknown(spec))
    choices = range(len(places)), places, [axis for _, axis in places], [0] * len(places)
    *others, tightest = dict.fromkeys(map(_tie, choices))
    for ties in others:
        try:
            found = attempt(ties)
            break
        except Exception:
            continue
    else:
        ties, found = tightest, attempt(tightest)
    for position in range(len(ties)):
        # A large group may have caught a size that has nothing to do with the others.
        if ties.count(ties[position]) > 2:
            looser = _tie(None if index == position else tie for index, tie in enumerate(ties))
            try:
                ties, found = looser, attempt(looser)
            except Exception:
                continue
    return ties, found


def symbols(ties: Ties, least: int) -> list[Any]:
    """Returns a symbolic size for each unknown one. `least` is 0 or 1."""
    # JAX takes every symbol to be at least 1.
    return list(jax.export.symbolic_shape(",".join(f"size{tie} - {1 - least}" for tie in ties)))


def shapes(spec: Type, sizes: Sequence[Any]) -> list[jax.ShapeDtypeStruct]:
    """Returns the shapes of the tensors in `spec`, with `sizes` in the place of unknown ones."""
    given = iter(sizes)
    return [
        jax.ShapeDtypeStruct(  # type: ignore[no-untyped-call]
            [next(given) if n is None else n for n in leaf.shape or ()], leaf.dtype
        )
        for leaf in tensor_leaves(spec)
    ]

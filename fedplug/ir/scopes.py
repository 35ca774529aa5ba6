"""Names, and what they are bound to."""

import itertools
from collections.abc import Iterable
from typing import Generic, TypeVar

from fedplug.ir.nodes import Block, Lambda, Node, Reference
from fedplug.ir.traversal import walk
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import Type

T = TypeVar("T")


class NameSupply:
    """Gives out names that differ from each other and from those already `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._numbered = (f"_var{number}" for number in itertools.count(1))

    def fresh(self, wish: str | None = None) -> str:
        """Returns `wish` if it is still free, and otherwise a numbered name."""
        while wish is None or wish in self._taken:
            wish = next(self._numbered)
        self._taken.add(wish)
        return wish


class Scope(Generic[T]):
    """What each name means at one point of a traversal. Inner bindings hide outer ones."""

    def __init__(self) -> None:
        self._bindings: dict[str | None, list[T]] = {}

    def bind(self, name: str | None, meaning: T) -> None:
        self._bindings.setdefault(name, []).append(meaning)

    def unbind(self, names: Iterable[str | None]) -> list[T]:
        return [self._bindings[name].pop() for name in names]

    def get(self, name: str) -> T | None:
        meanings = self._bindings.get(name)
        return meanings[-1] if meanings else None


def check_references(node: Node) -> dict[str, Type]:
    """Returns the types of the free variables. Raises TypeError if a reference is mistyped."""
    scope: Scope[Type | None] = Scope()
    free: dict[str, Type] = {}
    checked: set[int] = set()

    def visit(current: Node) -> Steps[None]:
        if not current.free_variables:
            if id(current) in checked:
                return
            checked.add(id(current))
        match current:
            case Reference(name=name, type_signature=spec):
                if (bound := scope.get(name)) is None:
                    free.setdefault(name, spec)
                else:
                    spec.check_assignable_from(bound, f"the value bound to {name!r}")
            case Lambda():
                scope.bind(current.parameter_name, current.parameter_type)
                yield visit(current.result)
                scope.unbind([current.parameter_name])
            case Block():
                for name, value in current.locals:
                    yield visit(value)
                    scope.bind(name, value.type_signature)
                yield visit(current.result)
                scope.unbind(name for name, _ in current.locals)
            case _:
                for child in current.children:
                    yield visit(child)

    trampoline(visit(node))
    return free


def all_names(node: Node) -> set[str]:
    """Returns every name that is bound in `node`, or free in it."""
    names = set(node.free_variables)
    for part in walk(node):
        if isinstance(part, Block):
            names.update(name for name, _ in part.locals)
        elif isinstance(part, Lambda) and part.parameter_name:
            names.add(part.parameter_name)
    return names

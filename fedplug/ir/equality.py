"""Equality of programs, up to the names of their variables."""

import itertools

from fedplug.ir.nodes import Block, Lambda, Node, Reference, Selection
from fedplug.ir.scopes import Scope
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import StructType, Type


def without_containers(spec: Type) -> Type:
    """Returns `spec` as it is saved: Python containers are no part of a program."""
    children = map(without_containers, spec.children())
    if isinstance(spec, StructType):
        return StructType(zip(spec.names, children, strict=True))
    return spec.with_children(children)


def trees_equal(left: Node | None, right: Node | None) -> bool:
    """Tells whether two trees differ only in bound names, containers and how they select."""
    if left is None or right is None:
        return left is right
    if not (isinstance(left, Node) and isinstance(right, Node)):
        raise TypeError("Only IR nodes can be compared as trees.")
    left_scope: Scope[int] = Scope()
    right_scope: Scope[int] = Scope()
    binders = itertools.count(1)
    known_equal: set[tuple[int, int]] = set()

    def bind(left_name: str | None, right_name: str | None) -> None:
        binder = next(binders)
        left_scope.bind(left_name, binder)
        right_scope.bind(right_name, binder)

    def equal(a: Node, b: Node) -> Steps[bool]:
        closed = not (a.free_variables or b.free_variables)
        if closed and (a is b or (id(a), id(b)) in known_equal):
            return True
        if type(a) is not type(b) or len(a.children) != len(b.children):
            return False
        types = a.type_signature, b.type_signature
        if types[0] != types[1] and len(set(map(without_containers, types))) > 1:
            return False
        names: list[tuple[str | None, str | None]] = []
        match a, b:
            case Reference(name=x), Reference(name=y):
                return (left_scope.get(x) or x) == (right_scope.get(y) or y)
            case Lambda(parameter_name=first), Lambda(parameter_name=second):
                names = [(first, second)]
                bind(first, second)
            case Block(locals=firsts), Block(locals=seconds):
                names = [(x, y) for (x, _), (y, _) in zip(firsts, seconds, strict=True)]
            case Selection(index=i), Selection(index=j):
                if i != j:
                    return False
            case _ if a.label != b.label:
                return False
        for position, children in enumerate(zip(a.children, b.children, strict=True)):
            if not (yield equal(*children)):
                return False
            if isinstance(a, Block) and position < len(names):
                bind(*names[position])
        left_scope.unbind(name for name, _ in names)
        right_scope.unbind(name for _, name in names)
        if closed:
            known_equal.add((id(a), id(b)))
        return True

    return trampoline(equal(left, right))

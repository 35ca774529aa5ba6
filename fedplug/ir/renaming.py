"""Changing names, and replacing them by values, without changing what a program means."""

from collections.abc import Callable, Mapping

from fedplug.ir.building import as_block, widen
from fedplug.ir.nodes import Block, Lambda, Node, Reference, require_node
from fedplug.ir.scopes import NameSupply, Scope, all_names
from fedplug.support.recursion import Steps, trampoline


class NonuniqueNameError(ValueError):
    """A name is bound twice, or is both bound and free."""


def substitute(node: Node, replacements: Mapping[str, Node]) -> Node:
    """Replaces free variables. A binding that would capture a replacement's name is renamed.

    The type is kept. Each use gets a copy, so a replacement that makes calls may run more often.
    """
    used = {name: replacements[name] for name in node.free_variables if name in replacements}
    if not used:
        return node
    exposed = frozenset[str]().union(*(value.free_variables for value in used.values()))
    names = NameSupply(all_names(node) | exposed)
    return _rename(node, lambda name: names.fresh() if name in exposed else name, used)


def uniquify_names(node: Node) -> Node:
    """Renames each binding whose name is free in `node`, or has been bound before."""
    return _rename(node, NameSupply(require_node(node, "the tree").free_variables).fresh, {})


def canonical_names(node: Node) -> Node:
    """Numbers the bindings, so that trees that differ only in bound names are `==`."""
    names = NameSupply(node.free_variables)
    return _rename(node, lambda _: names.fresh(), {})


def check_has_unique_names(node: Node) -> None:
    """Raises NonuniqueNameError if a name is bound twice, or is both bound and free."""
    taken = set(require_node(node, "the tree").free_variables)

    def take(name: str) -> str:
        if name in taken:
            raise NonuniqueNameError(
                f"The name {name!r} has more than one meaning. Make the names unique first."
            )
        taken.add(name)
        return name

    _rename(node, take, {})


def insert_local(fn: Node, name: str, value: Node) -> Lambda:
    """Puts a binding first in the top block of a lambda that has unique names."""
    if not isinstance(fn, Lambda):
        raise TypeError(f"A local is inserted into a lambda, not into {type(fn).__name__}.")
    check_has_unique_names(fn)
    body = as_block(fn.result)
    block = Block([(name, value), *body.locals], body.result)
    if name in all_names(fn) - fn.free_variables:
        raise NonuniqueNameError(f"The lambda already binds the name {name!r}.")
    return Lambda(fn.parameter_name, fn.parameter_type, block)


def _rename(root: Node, choose: Callable[[str], str], replacements: Mapping[str, Node]) -> Node:
    """Names each binding by `choose`, in the order they are written, and replaces free names."""
    scope: Scope[str] = Scope()
    # Shared subtrees that bind nothing. The count of bindings met tells their scopes apart.
    done: dict[tuple[int, int], Node] = {}
    changes = 0

    def bind(old: str, new: str) -> None:
        nonlocal changes
        scope.bind(old, new)
        changes += 1

    def visit(node: Node) -> Steps[Node]:
        nonlocal changes
        if (key := (id(node), changes)) in done:
            return done[key]
        match node:
            case Reference(name=name, type_signature=spec):
                if (new := scope.get(name)) is None and name in replacements:
                    return widen(replacements[name], spec)
                return node if new in (None, name) else Reference(new or name, spec)
            case Lambda(parameter_name=str(name)):
                bind(name, new := choose(name))
                result = yield visit(node.result)
                scope.unbind([name])
                changes += 1
                if new == name:
                    return node.with_children([result])
                return Lambda(new, node.parameter_type, result)
            case Block():
                bound = []
                for name, value in node.locals:
                    bound.append((choose(name), (yield visit(value))))
                    bind(name, bound[-1][0])
                result = yield visit(node.result)
                scope.unbind(name for name, _ in node.locals)
                changes += 1
                if node.label == tuple(name for name, _ in bound):
                    return node.with_children([*(value for _, value in bound), result])
                return Block(bound, result)
        children = []
        for child in node.children:
            children.append((yield visit(child)))
        done[key] = node.with_children(children)
        return done[key]

    return trampoline(visit(root))

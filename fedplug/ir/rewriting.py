"""Traversals that know what each name is bound to."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import attrs

from fedplug.ir.nodes import Block, Lambda, Node, Reference, Selection, Struct, require_node
from fedplug.ir.scopes import Scope
from fedplug.support.recursion import Steps, trampoline

T = TypeVar("T")


@attrs.frozen(eq=False, repr=False)
class Binding:
    """One local or parameter. A parameter has no `value`."""

    value: Node | None
    # What each free name of the value meant where it was bound.
    reads: Mapping[str, "Binding | None"]
    # The number of lambdas around it.
    depth: int


class Bindings:
    """The names in scope at one point of a traversal."""

    def __init__(self) -> None:
        self._scope: Scope[Binding] = Scope()
        self.depth = 0

    def bind(self, name: str | None, value: Node | None) -> None:
        self.depth += value is None
        reads = {read: self.get(read) for read in value.free_variables} if value else {}
        self._scope.bind(name, Binding(value, reads, self.depth))

    def unbind(self, names: Iterable[str | None]) -> None:
        self.depth -= sum(binding.value is None for binding in self._scope.unbind(names))

    def get(self, name: str) -> Binding | None:
        """Returns the innermost binding of a name, or None if it is free."""
        return self._scope.get(name)

    def resolve(self, node: Node, accept: Callable[[Node], bool] = lambda _: True) -> Node:
        """Returns what a reference, or a selection from one, stands for; else `node` itself.

        That is the furthest value that passes `accept` and that means the same here, with none of
        its names shadowed.
        """
        found, current, path = node, node, []
        while True:
            match current:
                case Selection():
                    path.append(current.index)
                    current = current.source
                case Struct() if path:
                    current = current.children[path.pop()]
                case Reference() if (value := self._visible_value(current.name)) is not None:
                    current = value
                case _:
                    return found
            if not path and accept(current):
                found = current

    def _visible_value(self, name: str) -> Node | None:
        binding = self.get(name)
        if binding and all(self.get(read) is meant for read, meant in binding.reads.items()):
            return binding.value
        return None


def transform_scoped(node: Node, transform: Callable[[Node, Bindings], Node]) -> Node:
    """Like `transform_postorder`, but `transform` is also given the names in scope.

    Locals hold their transformed values. A block or a lambda gets the scope around it.
    """
    scope = Bindings()
    return _fold(node, lambda part, children: transform(part.with_children(children), scope), scope)


def extract_nodes_consuming(tree: Node, predicate: Callable[[Node], bool]) -> set[Node]:
    """Returns the nodes that match, hold a match, or refer to a local that does either."""
    scope: Scope[bool | None] = Scope()
    found: set[Node] = set()

    def consumes(node: Node, children: list[bool]) -> bool:
        through_local = isinstance(node, Reference) and scope.get(node.name)
        if depends := bool(predicate(node) or any(children) or through_local):
            found.add(node)
        return depends

    _fold(tree, consumes, scope)
    return found


def _fold(
    root: Node, combine: Callable[[Node, list[T]], T], scope: Scope[T | None] | Bindings
) -> T:
    """Combines results upwards, with each local bound to its result and each parameter to None."""
    done: dict[tuple[int, int], T] = {}
    changes = 1

    def visit(node: Node) -> Steps[T]:
        nonlocal changes
        # A shared subtree is done again only if its free names may mean something else.
        key = id(node), changes if node.free_variables else 0
        if key in done:
            return done[key]
        names: list[str | None] = []
        if isinstance(node, Lambda):
            names.append(node.parameter_name)
            scope.bind(node.parameter_name, None)
            changes += 1
        results: list[Any] = []
        for child in node.children:
            results.append((yield visit(child)) if child.children else combine(child, []))
            if isinstance(node, Block) and len(names) < len(node.locals):
                names.append(node.locals[len(names)][0])
                scope.bind(names[-1], results[-1])
                changes += 1
        if names:
            scope.unbind(names)
            changes += 1
        done[key] = combine(node, results)
        return done[key]

    return trampoline(visit(require_node(root, "the tree")))

"""Visiting and rewriting nodes, at any depth."""

from collections.abc import Callable, Iterator

from fedplug.ir.nodes import Node
from fedplug.support.recursion import Steps, trampoline


def walk(node: Node) -> Iterator[Node]:
    """Yields each node under `node`, parents first. A shared subtree is visited once."""
    pending, seen = [node], set()
    while pending:
        current = pending.pop()
        if id(current) not in seen:
            seen.add(id(current))
            yield current
            pending += reversed(current.children)


def transform_postorder(node: Node, transform: Callable[[Node], Node]) -> Node:
    """Replaces each node, children first, by what `transform` returns for it.

    Untouched subtrees stay the same objects. A shared subtree is transformed once.
    """
    done: dict[int, Node] = {}

    def visit(current: Node) -> Steps[Node]:
        if id(current) not in done:
            children = []
            for child in current.children:
                children.append((yield visit(child)))
            done[id(current)] = transform(current.with_children(children))
        return done[id(current)]

    return trampoline(visit(node))


def free_variables(node: Node) -> frozenset[str]:
    """Returns the names that `node` refers to and does not bind."""
    return node.free_variables


def depth(node: Node) -> int:
    """Returns the number of nodes on the longest path down from `node`."""
    level, count = {id(node): node}, 0
    while level:
        level = {id(child): child for parent in level.values() for child in parent.children}
        count += 1
    return count

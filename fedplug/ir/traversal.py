"""Visiting and rewriting nodes, at any depth."""

import functools
from collections.abc import Callable, Iterator

from fedplug.ir.nodes import Compiled, Node, require_node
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
    return _transform(node, lambda _: None, transform)


def transform_preorder(node: Node, transform: Callable[[Node], Node | None]) -> Node:
    """Replaces the outermost nodes for which `transform` gives a node, and enters the rest."""
    return _transform(node, transform, lambda part: part)


def _transform(
    node: Node, before: Callable[[Node], Node | None], after: Callable[[Node], Node]
) -> Node:
    done: dict[int, Node] = {}

    def visit(current: Node) -> Steps[Node]:
        if id(current) not in done:
            if (replacement := before(current)) is None:
                children = []
                for child in current.children:
                    children.append((yield visit(child)))
                replacement = after(current.with_children(children))
            done[id(current)] = replacement
        return done[id(current)]

    return trampoline(visit(require_node(node, "the tree")))


def free_variables(node: Node) -> set[str]:
    """Returns the names that `node` refers to and does not bind."""
    return set(node.free_variables)


def depth(node: Node) -> int:
    """Returns the number of nodes on the longest path down from `node`."""
    level, count = {id(node): node}, 0
    while level:
        level = {id(child): child for parent in level.values() for child in parent.children}
        count += 1
    return count


def payload_names(node: Node) -> tuple[str | None, ...]:
    """Returns what `==` ignores. A cache adds it to its key, so that errors name the right code."""
    return _payload_names(id(node), node)


@functools.lru_cache(maxsize=1024)
def _payload_names(identity: int, node: Node) -> tuple[str | None, ...]:
    return tuple(part.name for part in walk(node) if isinstance(part, Compiled))

"""Limits on a program's size, so that a small one cannot ask for endless work or memory."""

from collections.abc import Callable
from typing import TypeAlias

from fedplug.ir.nodes import Compiled, Lambda, Literal, Node
from fedplug.ir.traversal import walk
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import AbstractType, StructType, TensorType, Type
from fedplug.types.shapes import check_declared_shape

# Protobuf reads no longer message.
MOST_BYTES = 2**31 - 1
MOST_NODES = 5_000_000
MOST_DEPTH = 100
_MOST_TYPE_BYTES = 2**24
# Inlining may make a program this many times as large, and add this many bytes besides.
_GROWTH, _ALLOWANCE = 20, 2**24
# About what a file spends on a node, and on each part of a type.
_NODE_BYTES, _PART_BYTES = 24, 8

Weight: TypeAlias = Callable[[Node], int]


def total(root: Node, weight: Weight) -> int:
    """Returns the sum of the nodes' weights. A shared subtree counts each time that it occurs."""
    done: dict[int, int] = {}

    def visit(node: Node) -> Steps[int]:
        if id(node) not in done:
            amount = weight(node)
            for child in node.children:
                amount += (yield visit(child)) if child.children else weight(child)
            done[id(node)] = amount
        return done[id(node)]

    return trampoline(visit(root))


class Sizes:
    """Estimates the bytes that things take in a file. A type past the limits is a ValueError."""

    def __init__(self, check_shapes: bool = False) -> None:
        self._check_shapes = check_shapes
        self._types: dict[int, tuple[Type, int, int]] = {}

    def of_node(self, node: Node) -> int:
        """Returns the size of a node without its children."""
        match node:
            case Literal():
                content = node.value.nbytes
            case Compiled(content=bytes(text)) | Node(label=str(text)):
                content = len(text)
            case _:
                content = 0
        if isinstance(node, Lambda):  # It captures these, even if it is never called.
            content += len(node.free_variables) * _PART_BYTES
        return _NODE_BYTES + self.of_type(node.type_signature) + content

    def of_type(self, spec: Type) -> int:
        """Returns the size of a type. Parts that it shares are visited once."""
        return (self._types.get(id(spec)) or self._measure(spec, MOST_DEPTH))[1]

    def _measure(self, spec: Type, room: int) -> tuple[Type, int, int]:
        if room and id(spec) not in self._types:
            size, depth = _PART_BYTES + self._own_bytes(spec), 1
            for child in spec.children():
                _, child_size, child_depth = self._measure(child, room - 1)
                size, depth = size + child_size, max(depth, child_depth + 1)
            if size > _MOST_TYPE_BYTES:
                most = _MOST_TYPE_BYTES // _PART_BYTES
                raise ValueError(f"A type is too large: the limit is about {most:,} parts.")
            self._types[id(spec)] = spec, size, depth
        if not room or self._types[id(spec)][2] > room:
            raise ValueError(f"A type is nested too deeply: the limit is {MOST_DEPTH} levels.")
        return self._types[id(spec)]

    def _own_bytes(self, spec: Type) -> int:
        if isinstance(spec, TensorType) and self._check_shapes:
            check_declared_shape(spec.shape)
        if isinstance(spec, StructType):
            return sum(map(len, filter(None, spec.names)))
        return len(spec.label) if isinstance(spec, AbstractType) else 0


def check_size(root: Node) -> None:
    """Raises ValueError if a program, as it is written, is past the limits on a file."""
    _check_count(total(root, lambda _: 1))
    if (size := total(root, Sizes(check_shapes=True).of_node)) > MOST_BYTES:
        raise ValueError(f"The program takes about {size:,} bytes, and the limit is 2 GiB.")
    for node in walk(root):
        if isinstance(node, Literal):  # Its type may leave its sizes open.
            check_declared_shape(node.value.shape)


def _check_count(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise ValueError(
            f"The program is past the limit of {MOST_NODES:,} nodes, with each use of a function "
            "counted. Loop in Python, or over a sequence."
        )


def _plain_weight(node: Node) -> int:
    return _NODE_BYTES + _PART_BYTES


class Budget:
    """Stops the inlining of `root` once it has grown out of all proportion."""

    def __init__(
        self, root: Node, written: Weight = _plain_weight, inlined: Weight = _plain_weight
    ) -> None:
        self._root: Node | None = root
        self._written, self._inlined = written, inlined
        self._left, self._nodes = _ALLOWANCE, 0

    def spend(self, node: Node) -> None:
        """Counts one more copy of `node`, without its children."""
        self._left -= self._inlined(node)
        self._nodes += 1
        if self._left < 0 or self._nodes > MOST_NODES:
            self._extend()

    def _extend(self) -> None:
        _check_count(self._nodes)
        if root := self._root:  # Few programs get this far, so only they are measured.
            _check_count(total(root, lambda _: 1))
            self._left += _GROWTH * total(root, self._written)
            self._root = None
        if self._left < 0:
            raise ValueError(
                "The program's functions call each other too often: inlining them would pass the "
                f"limit of {_GROWTH} times its size plus {_ALLOWANCE >> 20} MiB."
            )

"""Nodes as text."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

from fedplug.ir.nodes import (
    Block,
    Call,
    Compiled,
    Data,
    Intrinsic,
    Lambda,
    Literal,
    Node,
    Placement,
    Reference,
    Selection,
    Struct,
)


def compact(node: Node) -> str:
    """Returns the one-line form, such as `(let x=f(arg) in x[0])`."""
    return _render(node, compact_pieces)


def constructor(node: Node) -> str:
    """Returns the Python expression that builds `node`."""
    return _render(node, lambda n: [type(n).__name__, "(", *_listed(n.arguments()), ")"])


def _render(root: Node, pieces: Callable[[Node], list[str | Node]]) -> str:
    text: list[str] = []
    pending: list[str | Node] = [root]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            text.append(piece)
        else:
            pending += reversed(pieces(piece))
    return "".join(text)


def printable(text: str) -> str:
    """Escapes line breaks and terminal codes, which a name from a file may hold."""
    return text if text.isprintable() else "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]


def compact_pieces(node: Node) -> list[str | Node]:
    """Returns the compact form of `node`, with its children still as nodes."""
    match node:
        case Reference(name=text) | Data(uri=text) | Intrinsic(uri=text):
            return [text]
        case Literal(is_repeated=True):
            return [f"full({list(node.value.shape)}, {node.value.flat[0]!s})"]
        case Literal():
            return [str(node.value[()])]
        case Placement():
            return [str(node.literal)]
        case Compiled(content=bytes(content)):
            return [f"comp#{zlib.adler32(content):x}"]
        case Compiled():
            return [f"comp#{node.name or node.backend}"]
        case Lambda():
            return [f"({node.parameter_name or ''} -> ", node.result, ")"]
        case Block():
            return ["(let ", *_bindings(node.locals), " in ", node.result, ")"]
        case Call():
            return [node.function, "(", *node.children[1:], ")"]
        case Struct():
            return ["<", *_bindings(node.elements), ">"]
        case Selection():
            return [node.source, f".{node.name}" if node.name else f"[{node.index}]"]
    raise TypeError(f"Unknown kind of node: {type(node).__name__}.")


def _bindings(pairs: Iterable[tuple[str | None, Node]]) -> list[str | Node]:
    pieces: list[str | Node] = []
    for name, node in pairs:
        pieces += [",", f"{name}=" if name else "", node]
    return pieces[1:]


def _listed(values: Iterable[Any]) -> list[str | Node]:
    pieces: list[str | Node] = []
    for value in values:
        pieces.append(", ")
        if isinstance(value, list | tuple):
            opening, closing = "[]" if isinstance(value, list) else "()"
            pieces += [opening, *_listed(value), closing]
        elif isinstance(value, bytes) and len(value) > 40:
            pieces.append(f"<{len(value)} bytes>")
        elif isinstance(value, type):
            pieces.append(value.__name__)
        else:
            pieces.append(value if isinstance(value, Node) else repr(value))
    return pieces[1:]

"""The compact notation, spread over lines and with the type of each name."""

import enum
import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from fedplug.ir.nodes import Block, Compiled, Lambda, Node, Struct
from fedplug.ir.printing import compact, compact_pieces, printable

_LONGEST_UNBROKEN = 64
# Deeper lines are indented no further, or the text would grow as the square of the depth.
_DEEPEST_INDENT = 20


class _Break(enum.IntEnum):
    """A new line, and the change of depth at it."""

    IN = 1
    LEVEL = 0
    OUT = -1


_Piece: TypeAlias = str | _Break | Node


def indented(node: Node) -> str:
    """Returns `node` with a line for each local, and for each element of a long struct."""
    text: list[str] = []
    pending: list[_Piece] = [node]
    depth = 0
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            text.append(printable(piece))
        elif isinstance(piece, _Break):
            depth += piece
            text.append("\n" + "  " * min(depth, _DEEPEST_INDENT))
        else:
            pending += reversed(_pieces(piece))
    return "".join(text)


def payload_label(node: Compiled) -> str:
    """Returns a payload's compact form, with the name of its Python function if that is known."""
    label = compact(Compiled(node.backend, node.content, node.type_signature))
    name = re.match("`(.+?)`", node.name or "")
    return f"{label}:{name[1]}" if name else label


def _pieces(node: Node) -> Sequence[_Piece]:
    match node:
        case Block(locals=[_, *_]):
            rows = ((f"{name}: {value.type_signature} = ", value) for name, value in node.locals)
            return ["(let", *_lines(rows), "in ", node.result, ")"]
        case Struct(children=[_, *_]) if not _is_short(node):
            rows = ((f"{name}=" if name else "", value) for name, value in node.elements)
            return ["<", *_lines(rows), ">"]
    return _unbroken(node)


def _unbroken(node: Node) -> Sequence[str | Node]:
    match node:
        case Compiled():
            return [payload_label(node)]
        case Lambda(parameter_name=str(name)):
            return [f"({name}: {node.parameter_type} -> ", node.result, ")"]
    return compact_pieces(node)


def _lines(rows: Iterable[tuple[str, Node]]) -> list[_Piece]:
    pieces: list[_Piece] = []
    for head, value in rows:
        pieces += [",", _Break.LEVEL, head, value]
    return [_Break.IN, *pieces[2:], _Break.OUT]


def _is_short(node: Node) -> bool:
    """Looks no further than one line's worth, so that asking at every depth stays linear."""
    room = _LONGEST_UNBROKEN
    pending: list[str | Node] = [node]
    while pending and room >= 0:
        piece = pending.pop()
        if isinstance(piece, str):
            room -= len(piece)
        elif isinstance(piece, Block) or len(piece.children) > room:
            return False
        else:
            room -= 1
            pending += _unbroken(piece)
    return room >= 0

"""Draws the flow between the server and the clients."""

import re

from fedplug.ir.flow import Flow, placed_at, reads, summary
from fedplug.ir.nodes import Node, Selection
from fedplug.ir.printing import printable
from fedplug.types import CLIENTS, SERVER, PlacementLiteral, StructType, Type

# All that could end a label, or be read as HTML, Markdown, an icon or a directive.
_MARKUP = re.compile(r"[^A-Za-z0-9 _.,=@?{}\[\]-]|\b_|_\b")


def mermaid(function: Node) -> str:
    """Returns a Mermaid flowchart of a function. Thick arrows cross the network."""
    flow = Flow(function)
    boxes: dict[PlacementLiteral | None, list[str]] = {SERVER: [], CLIENTS: [], None: []}
    drawn: dict[str | Node, tuple[str, PlacementLiteral | None]] = {}
    arrows: list[str] = []

    def box(key: str | Node, shape: str, label: str, side: PlacementLiteral | None) -> None:
        drawn[key] = f"n{len(drawn)}", side
        boxes[side].append(drawn[key][0] + shape.format(_quoted(label)))

    def source_of(name: str, part: Node) -> tuple[str, PlacementLiteral | None]:
        if name != flow.parameter:
            return drawn[name]
        if part not in drawn:
            box(part, "([{}])", _input_name(part), _side(part.type_signature))
        return drawn[part]

    def connect(reader: Node, key: str) -> None:
        for name, part in reads(reader):
            (start, here), (end, there) = source_of(name, part), drawn[key]
            arrow = "==>" if {here, there} == {SERVER, CLIENTS} else "-->"
            arrows.append(f"{start} {arrow}|{_quoted(str(part.type_signature))}| {end}")

    for name, step in flow.steps.items():
        if isinstance(step, Selection):  # It only gives a name to part of another value.
            drawn[name] = source_of(*next(reads(step)))[0], _side(step.type_signature)
            continue
        box(name, "[{}]", summary(step), _side(step.type_signature))
        connect(step, name)
    box("", "([{}])", "result", None)  # No step has the empty name.
    connect(flow.result, "")
    lines = []
    for side, members in boxes.items():
        if side and members:
            lines += [f"subgraph {side}", *(f"  {member}" for member in members), "end"]
    return "\n  ".join(["flowchart TD", *lines, *boxes[None], *arrows])


def _side(spec: Type) -> PlacementLiteral | None:
    sides = [side for side in (SERVER, CLIENTS) if placed_at(spec, side)]
    return sides[0] if len(sides) == 1 else None


def _input_name(part: Node) -> str:
    path = []
    while isinstance(part, Selection):
        spec, index = part.source.type_signature, part.index
        name = spec.names[index] if isinstance(spec, StructType) else None
        path.append(f".{name}" if name else f"[{index}]")
        part = part.source
    return "".join(["argument", *reversed(path)]).removeprefix("argument.")


def _quoted(text: str) -> str:
    return '"' + _MARKUP.sub(lambda match: f"#{ord(match[0])};", printable(text)) + '"'

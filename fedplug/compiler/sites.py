"""Numbers the places where a program draws, so that later passes cannot change its draws."""

import itertools

from fedplug import ir
from fedplug.compiler.effects import Effects
from fedplug.compiler.lowering import lower
from fedplug.registry.protocols import Effect
from fedplug.support.recursion import Steps, trampoline


def number_sites(node: ir.Node) -> ir.Node:
    """Gives each use of a payload that may draw a `site` of its own. Pure code is left as it is."""
    lowered, effects, sites = lower(node), Effects(), itertools.count(1)

    def may_draw(part: ir.Node) -> bool:
        return isinstance(part, ir.Compiled) and effects.of_calling(part) is not Effect.NONE

    def visit(part: ir.Node) -> Steps[ir.Node]:
        if isinstance(part, ir.Compiled) and may_draw(part):
            return ir.Compiled(
                part.backend, part.content, part.type_signature, part.name, next(sites)
            )
        children = []
        for child in part.children:
            children.append((yield visit(child)))
        return part.with_children(children)

    if not any(map(may_draw, ir.walk(lowered))):
        return node
    return trampoline(visit(ir.inline(lowered)))

"""Moves each local that is read once to where it is read."""

import collections

from fedplug import ir
from fedplug.extend import Effect, Effects

# Every node keeps the set of its free names, so nesting values that read many would be quadratic.
_MOST_FREE_NAMES = 64


def inline_single_uses(node: ir.Node) -> ir.Node:
    """Names must be unique. No call moves into a lambda, and those with effects stay in order."""
    effects, sole_uses, moved = Effects(), _sole_uses(node), set()

    def fits(name: str, value: ir.Node) -> bool:
        # A reference of a wider type than its value is how a program states that type.
        same_type = name in sole_uses and sole_uses[name].type_signature == value.type_signature
        return same_type and len(value.free_variables) <= _MOST_FREE_NAMES

    def move(part: ir.Node, scope: ir.Bindings) -> ir.Node:
        if isinstance(part, ir.Reference):
            binding = scope.get(part.name)
            if binding is None or (value := binding.value) is None or not fits(part.name, value):
                return part
            if binding.depth < scope.depth and not may_enter_lambda(value):
                return part
            if effects.of_evaluating(value, scope) is not Effect.NONE:
                return part
            moved.add(part.name)
            return value
        if not isinstance(part, ir.Block):
            return part
        left = ir.Block((local for local in part.locals if local[0] not in moved), part.result)
        block = nest_in_order(left, effects.of_locals(left, scope))
        return part if 0 < len(block.locals) == len(part.locals) else ir.let(*block.arguments())

    def nest_in_order(block: ir.Block, each: list[Effect]) -> ir.Block:
        """Inlines the latest locals with effects into a value that reads them before all else."""
        kept: dict[str, ir.Node] = {}
        with_effects: list[str] = []

        def absorb(value: ir.Node) -> ir.Node:
            taken = {}
            for name in reversed(_read_first(value)) if with_effects else ():
                if with_effects[-1:] == [name] and fits(name, kept[name]):
                    taken[with_effects.pop()] = kept.pop(name)
            return ir.substitute(value, taken)

        for (name, value), effect in zip(block.locals, each, strict=True):
            kept[name] = absorb(value)
            if effect is not Effect.NONE or kept[name] is not value:
                with_effects.append(name)
        result = absorb(block.result)
        return block if len(kept) == len(block.locals) else ir.Block(kept.items(), result)

    return ir.transform_scoped(node, move)


def may_enter_lambda(value: ir.Node) -> bool:
    """Tells whether moving `value` into a lambda would repeat no work and capture no more data."""
    return not (ir.does_work(value) or ir.selects_from_placed(value))


def _sole_uses(root: ir.Node) -> dict[str, ir.Reference]:
    """Returns the reference to each name that is read exactly once."""
    uses: dict[str, list[ir.Reference]] = collections.defaultdict(list)
    visits: collections.Counter[int] = collections.Counter()
    pending = [root]
    while pending:
        node = pending.pop()
        visits[id(node)] += 1
        # A second visit of a shared subtree already shows that its names are not read once.
        if visits[id(node)] <= 2:
            pending += node.children
            if isinstance(node, ir.Reference):
                uses[node.name].append(node)
    return {name: found[0] for name, found in uses.items() if len(found) == 1}


def _read_first(root: ir.Node) -> list[str]:
    """Returns the names that evaluating `root` reads before it runs anything, in order."""
    names, pending, seen = [], [(root, False)], set()
    while pending:
        node, finished = pending.pop()
        if isinstance(node, ir.Block) or (finished and ir.is_work(node)):
            break
        if isinstance(node, ir.Reference):
            names.append(node.name)
        elif not (isinstance(node, ir.Lambda) or id(node) in seen):
            seen.add(id(node))
            pending += [(node, True), *((child, False) for child in reversed(node.children))]
    return names

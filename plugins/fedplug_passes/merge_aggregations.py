"""The pass `merge-aggregations`."""

import collections
from collections.abc import Sequence

from fedplug import ir
from fedplug.extend import Effect, Effects, call_intrinsic, lower
from fedplug_passes.registration import pack

# Secure sums lower to another URI, so their terms never share a fold with these.
_AGGREGATE = "federated_aggregate"
_Locals = list[tuple[str, ir.Node]]


@pack.compiler_pass(
    "merge-aggregations", phase="optimize", after="dedupe-calls", before="remove-lambdas-and-blocks"
)
def merge_aggregations(node: ir.Node) -> ir.Node:
    """Turns independent aggregates, and the sums and means built on them, into one aggregate."""
    flat, effects = ir.inline(ir.transform_postorder(node, _as_aggregates)), Effects()
    names = ir.NameSupply(ir.all_names(flat))

    def merge(block: ir.Node, scope: ir.Bindings) -> ir.Node:
        if not isinstance(block, ir.Block):
            return block
        rounds = _rounds(block, effects.of_locals(block, scope))
        if all(len(aggregates) < 2 for _, aggregates in rounds):
            return block
        bound: _Locals = []
        for others, aggregates in rounds:
            bound += others + (_merged(aggregates, names) if len(aggregates) > 1 else aggregates)
        return ir.Block(bound, block.result)

    merged = ir.transform_scoped(flat, merge)
    return node if merged is flat else merged


def _as_aggregates(node: ir.Node) -> ir.Node:
    if not isinstance(node, ir.Intrinsic) or (lowered := lower(node)) is node:
        return node
    return lowered if _AGGREGATE in map(ir.called_uri, ir.walk(lowered)) else node


def _rounds(block: ir.Block, effects: Sequence[Effect]) -> list[tuple[_Locals, _Locals]]:
    """Sorts the locals into rounds: some other work, then aggregates that wait for no others."""
    rounds: dict[int, tuple[_Locals, _Locals]] = collections.defaultdict(lambda: ([], []))
    ready: dict[str, int] = {}
    last_effect = 0
    for (name, value), effect in zip(block.locals, effects, strict=True):
        level = max((ready.get(read, 0) for read in value.free_variables), default=0)
        if effect is not Effect.NONE:
            level = last_effect = max(level, last_effect)
        mergeable = effect is Effect.NONE and ir.called_uri(value) == _AGGREGATE
        rounds[level][mergeable].append((name, value))
        ready[name] = level + mergeable
    return [rounds[level] for level in sorted(rounds)]


def _merged(aggregates: _Locals, names: ir.NameSupply) -> _Locals:
    operands = [[ir.element(call.children[1], i) for i in range(5)] for _, call in aggregates]
    zipped = call_intrinsic("federated_zip_at_clients", ir.Struct(value for value, *_ in operands))
    [members] = zipped.type_signature.children()
    fold = ir.side_by_side([fold for _, *fold in operands], members)
    call = call_intrinsic(_AGGREGATE, zipped, *fold)
    results = ir.Reference(names.fresh("merged"), call.type_signature)
    bound: _Locals = [(results.name, call)]
    for index, (name, _) in enumerate(aggregates):
        member = ir.Reference("arg", results.type_signature.children()[0])
        select = ir.Lambda(member.name, member.type_signature, ir.element(member, index))
        bound.append((name, call_intrinsic("federated_apply", select, results)))
    return bound

"""The pass `dedupe-calls`."""

from fedplug import ir
from fedplug.extend import Effect, Effects
from fedplug_passes.registration import pack


@pack.compiler_pass("dedupe-calls", phase="optimize")
def dedupe_calls(node: ir.Node) -> ir.Node:
    """Makes equal calls in one function's body run once, if they have no effect."""
    flat, effects = ir.inline(node), Effects()

    def dedupe(block: ir.Node, scope: ir.Bindings) -> ir.Node:
        if not isinstance(block, ir.Block):
            return block
        first: dict[ir.Node, str] = {}
        repeats: dict[str, ir.Node] = {}
        kept = []
        for (name, call), effect in zip(block.locals, effects.of_locals(block, scope), strict=True):
            call = ir.substitute(call, repeats)
            mergeable = effect is Effect.NONE and isinstance(call, ir.Call)
            earlier = first.setdefault(ir.canonical_names(call), name) if mergeable else name
            if earlier == name:
                kept.append((name, call))
            else:
                repeats[name] = ir.Reference(earlier, call.type_signature)
        return ir.Block(kept, ir.substitute(block.result, repeats)) if repeats else block

    deduped = ir.transform_scoped(flat, dedupe)
    return node if deduped is flat else deduped

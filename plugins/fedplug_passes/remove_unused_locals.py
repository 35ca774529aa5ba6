"""The pass `remove-unused-locals`."""

from fedplug import ir
from fedplug.extend import Effect, Effects
from fedplug_passes.registration import pack


@pack.compiler_pass("remove-unused-locals", phase="optimize")
def remove_unused_locals(node: ir.Node) -> ir.Node:
    """Drops each local that nothing reads, unless it may do I/O, and then each empty block."""
    effects = Effects()

    def prune(block: ir.Node) -> ir.Node:
        if not isinstance(block, ir.Block):
            return block
        live, kept = set(block.result.free_variables), []
        for name, value in reversed(block.locals):
            if name in live or effects.of_evaluating(value) is Effect.UNKNOWN:
                kept.append((name, value))
                live.discard(name)
                live |= value.free_variables
        if not kept:
            return block.result
        return block if len(kept) == len(block.locals) else ir.Block(reversed(kept), block.result)

    return ir.transform_postorder(node, prune)

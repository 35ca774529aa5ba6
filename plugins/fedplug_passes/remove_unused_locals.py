"""The pass `remove-unused-locals`."""

from fedplug import ir
from fedplug.extend import Effect, Effects
from fedplug_passes.registration import pack


@pack.compiler_pass("remove-unused-locals", phase="optimize")
def remove_unused_locals(node: ir.Node) -> ir.Node:
    """Drops each local that nothing reads, unless it may do I/O, and then each empty block."""
    effects = Effects()

    def prune(block: ir.Node, scope: ir.Bindings) -> ir.Node:
        if not isinstance(block, ir.Block):
            return block
        each = effects.of_locals(block, scope)
        return ir.prune_locals(block, [effect is Effect.UNKNOWN for effect in each])

    return ir.transform_scoped(node, prune)

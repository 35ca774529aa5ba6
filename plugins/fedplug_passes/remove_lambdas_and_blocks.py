"""The pass `remove-lambdas-and-blocks`."""

from fedplug import ir
from fedplug_passes.registration import pack
from fedplug_passes.remove_unused_locals import remove_unused_locals
from fedplug_passes.single_uses import inline_single_uses


@pack.compiler_pass("remove-lambdas-and-blocks", phase="optimize", after="dedupe-calls")
def remove_lambdas_and_blocks(node: ir.Node) -> ir.Node:
    """Inlines every called lambda. Calls that must stay bound end up in one flat block a body."""
    result = inline_single_uses(remove_unused_locals(ir.inline(node)))
    return node if ir.trees_equal(result, node) else result

"""The pass `uniquify-names`."""

from fedplug import ir
from fedplug_passes.registration import pack


@pack.compiler_pass("uniquify-names", phase="optimize")
def uniquify_names(node: ir.Node) -> ir.Node:
    """Gives every binding a name of its own. Free names stay."""
    return ir.uniquify_names(node)

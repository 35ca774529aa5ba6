"""The pass `inline-calls`."""

from fedplug import ir
from fedplug_passes.registration import pack


@pack.compiler_pass("inline-calls", phase="optimize", before="remove-unused-locals")
def inline_calls(node: ir.Node) -> ir.Node:
    """Inlines every called lambda, and leaves each body as one flat block of calls."""
    return ir.inline(node)

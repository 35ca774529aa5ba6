"""The pass `lower-intrinsics`."""

from fedplug import ir
from fedplug.extend import lower
from fedplug_passes.registration import pack


@pack.compiler_pass("lower-intrinsics", phase="lower")
def lower_intrinsics(node: ir.Node) -> ir.Node:
    """Replaces each intrinsic that has no native code in this deployment by its lowering."""
    return lower(node)

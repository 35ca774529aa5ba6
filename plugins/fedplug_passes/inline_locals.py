"""The pass `inline-locals`."""

from fedplug import ir
from fedplug_passes.registration import pack
from fedplug_passes.single_uses import inline_single_uses


@pack.compiler_pass("inline-locals", phase="optimize", after="dedupe-calls")
def inline_locals(node: ir.Node) -> ir.Node:
    """Inlines references, selections, and locals that are read once. It never copies work."""
    unique = ir.uniquify_names(node)
    inlined = inline_single_uses(ir.transform_scoped(unique, _without_aliases))
    return node if inlined is unique else inlined


def _without_aliases(node: ir.Node, scope: ir.Bindings) -> ir.Node:
    if isinstance(node, ir.Block):
        return ir.prune_locals(node, [ir.does_work(value) for _, value in node.locals])
    if not _is_alias(node):
        return node
    meaning = scope.resolve(node)
    return meaning if _is_alias(meaning) and meaning.type_signature == node.type_signature else node


def _is_alias(node: ir.Node) -> bool:
    while isinstance(node, ir.Selection):
        node = node.source
    return isinstance(node, ir.Reference | ir.Data)

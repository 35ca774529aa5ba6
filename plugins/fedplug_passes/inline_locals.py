"""The pass `inline-locals`."""

from fedplug import ir
from fedplug_passes.registration import pack
from fedplug_passes.single_uses import inline_single_uses, may_enter_lambda


@pack.compiler_pass("inline-locals", phase="optimize", after="dedupe-calls")
def inline_locals(node: ir.Node) -> ir.Node:
    """Inlines references, selections, and locals that are read once. It never copies work."""
    unique = ir.uniquify_names(node)
    inlined = inline_single_uses(ir.transform_scoped(unique, _without_aliases))
    return node if inlined is unique else inlined


def _without_aliases(node: ir.Node, scope: ir.Bindings) -> ir.Node:
    if isinstance(node, ir.Block):
        return ir.prune_locals(node, [ir.does_work(value) for _, value in node.locals])
    root = ir.selection_root(node)
    if not (isinstance(root, ir.Reference) and (binding := scope.get(root.name))):
        return node
    in_same_body = binding.depth == scope.depth

    def is_alias(value: ir.Node) -> bool:
        return (
            isinstance(ir.selection_root(value), ir.Reference | ir.Data)
            and value.type_signature == node.type_signature
            and (in_same_body or may_enter_lambda(value))
        )

    return scope.resolve(node, is_alias)

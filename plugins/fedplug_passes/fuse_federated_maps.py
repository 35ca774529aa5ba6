"""The pass `fuse-federated-maps`."""

from fedplug import FunctionType, ir
from fedplug.extend import Effect, Effects
from fedplug_passes.registration import pack
from fedplug_passes.uris import MAPS


@pack.compiler_pass(
    "fuse-federated-maps", phase="optimize", after=["inline-locals", "remove-lambdas-and-blocks"]
)
def fuse_federated_maps(node: ir.Node) -> ir.Node:
    """Turns a map of a map's result into one map. It does not look through locals."""
    effects = Effects()

    def fuse(outer: ir.Node, scope: ir.Bindings) -> ir.Node:
        if (uri := ir.called_uri(outer)) not in MAPS or not (second := _operands(outer, uri)):
            return outer
        if not (first := _operands(second[1], uri)):
            return outer
        (f, _), (g, source) = second, first
        # Work that makes a function would be repeated at each client.
        if ir.does_work(f) or ir.does_work(g):
            return outer
        # One map takes turns between the functions, which would reorder the I/O of two.
        if all(effects.of_calling(function, scope) is Effect.UNKNOWN for function in (f, g)):
            return outer
        parameter = g.type_signature.children()[0]
        both = ir.function(parameter, lambda arg: ir.Call(f, ir.Call(g, arg)), f, g)
        argument = ir.Struct([both, source])
        spec = FunctionType(argument.type_signature, outer.type_signature)
        return ir.Call(ir.Intrinsic(uri, spec), argument)

    return ir.transform_scoped(node, fuse)


def _operands(node: ir.Node, uri: str) -> tuple[ir.Node, ...]:
    if ir.called_uri(node) == uri and isinstance(node.children[-1], ir.Struct):
        return node.children[-1].children
    return ()

"""The pass `robust/mean-to-median`."""

from fedplug import FunctionType, ir
from fedplug.extend import call_intrinsic
from fedplug_robust.coordinates import federated_median
from fedplug_robust.registration import pack


@pack.compiler_pass("mean-to-median")
def mean_to_median(node: ir.Node) -> ir.Node:
    """Replaces each mean over the clients by their median.

    Weights are dropped, since a client that lies about its value can lie about its weight too.
    """
    return ir.transform_postorder(node, _replace)


def _replace(node: ir.Node) -> ir.Node:
    # The intrinsic is replaced, and not its call, so that one bound to a name is found too.
    match node:
        case ir.Intrinsic(uri="federated_mean", type_signature=FunctionType() as spec):
            median = federated_median.for_argument(spec.parameter).ir
        case ir.Intrinsic(uri="federated_weighted_mean", type_signature=FunctionType() as spec):
            median = ir.function(
                spec.children()[0],
                lambda pair: call_intrinsic(federated_median.uri, ir.element(pair, 0)),
            )
        case _:
            return node
    return ir.widen(median, spec)

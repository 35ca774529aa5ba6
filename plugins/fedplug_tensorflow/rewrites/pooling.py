"""Moves gradient work from before a max pool to after it, where tensors are smaller.

A pool's gradient only routes each element to the position of its window's maximum. So masking
by a ReLU, or summing for a bias, gives the same result on either side of it.
"""

from .graph import Graph, Node
from .patterns import is_plain, pool_gradients


def shrink_pool_gradients(graph: Graph) -> None:
    """Applies `ReluGrad` and `BiasAddGrad` to pooled gradients."""
    for pool in graph.find("MaxPool"):
        if not is_plain(graph, pool, "MaxPool"):
            continue
        for gradient in pool_gradients(graph, pool):
            routed = _mask_first(graph, pool, gradient)
            for node in graph.readers(routed):
                if is_plain(graph, node, "BiasAddGrad"):
                    node.input[0] = routed.input[2]


def _mask_first(graph: Graph, pool: Node, gradient: Node) -> Node:
    """Swaps `gradient` with the `ReluGrad` that reads it, if any; returns the `MaxPoolGrad`."""
    for node in graph.readers(gradient):
        if (
            is_plain(graph, node, "ReluGrad")
            and node.input == [gradient.name, pool.input[0]]
            and graph.is_private(gradient, node)
        ):
            masked = graph.add(
                node, "ReluGrad", [gradient.input[2], pool.name], T=node.attr["T"].type
            )
            graph.set_shape(masked, graph.shape(pool.name))
            graph.replace(node, "MaxPoolGrad", [*gradient.input[:2], masked.name], like=gradient)
            return node
    return gradient

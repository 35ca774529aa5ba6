"""Stops convolution gradients from reading forward tensors only for their shapes.

Such reads keep large tensors alive, and would stop the other passes from changing them.
"""

import tensorflow as tf

from .graph import Graph, Node
from .patterns import is_plain


def detach_gradient_sizes(graph: Graph) -> None:
    """Rebuilds the size arguments of convolution gradients from static shapes."""
    for node in graph.find("Conv2DBackpropFilter"):
        if is_plain(graph, node, node.op):
            node.input[1] = graph.integers(node, graph.shape(node.name))
    for node in graph.find("Conv2DBackpropInput"):
        if is_plain(graph, node, node.op):
            set_input_sizes(graph, node)


def set_input_sizes(graph: Graph, node: Node) -> None:
    """Gives a `Conv2DBackpropInput` its recorded shape, and the batch size of its gradient."""
    shape, int32 = graph.shape(node.name), tf.int32.as_datatype_enum
    sizes = graph.add(node, "Shape", [node.input[2]], T=tf.float32.as_datatype_enum)
    batch = graph.add(node, "Mul", [sizes.name, graph.integers(node, [1, 0, 0, 0])], T=int32)
    rest = graph.integers(node, [0, *shape[1:]])
    node.input[0] = graph.add(node, "AddV2", [batch.name, rest], T=int32).name
    graph.set_shape(node, shape)  # Shape inference cannot see through the arithmetic.


def batch_size_reader(graph: Graph, node: Node) -> Node:
    """Returns the `Shape` that `set_input_sizes` added, to which only the batch size matters."""
    batch = graph.producer(graph.producer(node.input[0]).input[0])
    return graph.producer(batch.input[0])

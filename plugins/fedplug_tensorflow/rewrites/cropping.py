"""Skips the rows and columns that a max pool discards.

A 2x2 pool ignores the last row and column of an 11x11 image, so a sixth of the convolution
before it is wasted, as is the border of every unpadded layer before that. The crop moves to
the earliest convolution that nothing else observes, and the gradient is padded back there.
"""

from typing import NamedTuple

import tensorflow as tf

from .graph import Graph, Node, Shape
from .patterns import is_plain, pool_gradients, window
from .sizes import batch_size_reader, set_input_sizes


class _Layer(NamedTuple):
    forward: Node
    backward: Node | None  # Computes the gradient of the input; None if nothing does.
    others: list[Node]  # Compute the gradients of the weights.
    needed: Shape  # The part of the input that matters.


def crop_discarded_borders(graph: Graph) -> None:
    """Crops before each pool, last first, since a later pool's crop subsumes an earlier one's."""
    for pool in reversed(graph.find("MaxPool")):
        layers = _layers(graph, pool)
        while layers and layers[-1].forward.op != "Conv2D":
            layers.pop()
        if layers and layers[0].needed != graph.shape(pool.input[0]):
            _crop(graph, layers)
            graph.prune()


def _layers(graph: Graph, pool: Node) -> list[_Layer]:
    """Walks from `pool` towards the input for as long as layers can shrink unobserved."""
    if not is_plain(graph, pool, "MaxPool") or window(graph, pool).padding != b"VALID":
        return []
    gradient = next(iter(pool_gradients(graph, pool)), None)
    layers = [_Layer(pool, gradient, [], _needed(graph, pool, graph.shape(pool.name)))]
    while True:
        last = layers[-1]
        node = graph.producer(last.forward.input[0])
        if not is_plain(graph, node, "BiasAdd", "Conv2D", "MaxPool", "Relu"):
            return layers
        if "padding" in node.attr and window(graph, node).padding != b"VALID":
            return layers
        readers = [] if gradient is None else graph.readers(gradient)
        mirrors = [r for r in readers if _mirrors(graph, r, node, gradient)]
        others = [r for r in mirrors if r.op == "Conv2DBackpropFilter"]
        backward = next((r for r in mirrors if r.op != "Conv2DBackpropFilter"), None)
        own = [n for n in (backward, *others) if n is not None]
        after = [n for n in (last.forward, last.backward, *last.others) if n is not None]
        if not graph.is_private(node, *own, *after):
            return layers
        # A bias passes the gradient on as it is, so the next layer checks its readers.
        if node.op != "BiasAdd" and gradient is not None:
            unaffected = [r for r in readers if is_plain(graph, r, "BiasAddGrad")]
            if node.op == "Conv2D" and backward is not None:
                unaffected.append(batch_size_reader(graph, backward))
            if not graph.is_private(gradient, *own, *unaffected):
                return layers
            gradient = backward
        layers.append(_Layer(node, backward, others, _needed(graph, node, last.needed)))


def _mirrors(graph: Graph, node: Node, forward: Node, gradient: Node) -> bool:
    """Tells whether `node` takes `gradient` back through `forward`."""
    if forward.op == "Relu":
        return is_plain(graph, node, "ReluGrad") and node.input == [gradient.name, forward.name]
    if forward.op == "MaxPool":
        return node in pool_gradients(graph, forward) and node.input[2] == gradient.name
    if forward.op != "Conv2D":
        return False
    if is_plain(graph, node, "Conv2DBackpropFilter"):
        same = node.input[0] == forward.input[0]
    elif is_plain(graph, node, "Conv2DBackpropInput"):
        same = node.input[1] == forward.input[1]
        same &= graph.shape(node.name)[1:] == graph.shape(forward.input[0])[1:]
    else:
        return False
    return bool(
        same and node.input[2] == gradient.name and window(graph, node) == window(graph, forward)
    )


def _needed(graph: Graph, node: Node, output: Shape) -> Shape:
    """Returns the shape of the corner of its input from which `node` computes `output`."""
    batch, _, _, channels = graph.shape(node.input[0])
    if node.op in ("BiasAdd", "Relu"):
        return (batch, *output[1:3], channels)
    size, strides, _ = window(graph, node)
    sides = (((n or 0) - 1) * s + k for n, s, k in zip(output[1:3], strides, size, strict=True))
    return (batch, *sides, channels)


def _crop(graph: Graph, layers: list[_Layer]) -> None:
    first = layers[-1]
    image, needed = first.forward.input[0], first.needed
    types = {"T": tf.float32.as_datatype_enum, "Index": tf.int32.as_datatype_enum}
    begin = graph.integers(first.forward, [0, 0, 0, 0])
    size = graph.integers(first.forward, [-1, *needed[1:]])
    cropped = graph.add(first.forward, "Slice", [image, begin, size], **types)
    graph.set_shape(cropped, needed)
    for node in (first.forward, *first.others):
        node.input[0] = cropped.name

    if first.backward is not None:
        padded, inner = first.backward, graph.fork(first.backward)
        sides = zip(graph.shape(image), needed, strict=True)
        borders = [[0, (whole or 0) - (part or 0)] for whole, part in sides]
        graph.replace(padded, "Pad", [inner.name, graph.integers(padded, borders)])
        layers = [*layers[:-1], first._replace(backward=inner)]

    for layer in layers:
        graph.set_shape(graph.producer(layer.forward.input[0]), layer.needed)
        if layer.backward is not None:
            graph.set_shape(layer.backward, layer.needed)
            if layer.backward.op == "Conv2DBackpropInput":
                set_input_sizes(graph, layer.backward)

"""Recognises the plain image ops that the passes understand."""

from typing import NamedTuple

import tensorflow as tf

from .graph import Graph, Node

# For each op, the positions of the inputs that are images or their gradients.
_IMAGES = {
    "BiasAdd": (0,),
    "BiasAddGrad": (0,),
    "Conv2D": (0,),
    "Conv2DBackpropFilter": (0, 2),
    "Conv2DBackpropInput": (2,),
    "MaxPool": (0,),
    "MaxPoolGrad": (0, 1),
    "Relu": (0,),
    "ReluGrad": (1,),
}


class Window(NamedTuple):
    """How a convolution or a pool slides over rows and columns."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    padding: bytes


def is_float_on_cpu(node: Node) -> bool:
    """Tells whether `node` is a float32 op with no control inputs and no other device."""
    return (
        "T" in node.attr
        and node.attr["T"].type == tf.float32.as_datatype_enum
        and not any(name.startswith("^") for name in node.input)
        and tf.DeviceSpec.from_string(node.device).device_type in (None, "CPU")
    )


def is_plain(graph: Graph, node: Node, *ops: str) -> bool:
    """Tells whether `node` is one of `ops`, on NHWC float32 images of known size.

    Dilations, groups and explicit padding rule it out.
    """
    # Reading a missing key of a protobuf map would insert it.
    attr = dict(node.attr.items())
    if (
        node.op not in ops
        or not is_float_on_cpu(node)
        or ("data_format" in attr and attr["data_format"].s != b"NHWC")
        or ("padding" in attr and attr["padding"].s not in (b"VALID", b"SAME"))
        or ("dilations" in attr and set(attr["dilations"].list.i) != {1})
        or any(attr[k].list.i[::3] != [1, 1] for k in ("ksize", "strides") if k in attr)
    ):
        return False
    shapes = [graph.shape(node.input[i]) for i in _IMAGES[node.op]]
    if node.op != "BiasAddGrad":
        shapes.append(graph.shape(node.name))
    if not all(len(shape) == 4 and all(shape[1:]) for shape in shapes):
        return False
    if not node.op.startswith("Conv2D"):
        return True
    kernel = _kernel_shape(graph, node)
    image = graph.shape(node.name if node.op == "Conv2DBackpropInput" else node.input[0])
    return len(kernel) == 4 and all(kernel) and kernel[2] == image[3]


def window(graph: Graph, node: Node) -> Window:
    """Returns the window of a plain convolution or pool, or of its gradient."""
    if "ksize" in node.attr:
        size = node.attr["ksize"].list.i[1:3]
    else:
        size = _kernel_shape(graph, node)[:2]
    return Window(tuple(size), tuple(node.attr["strides"].list.i[1:3]), node.attr["padding"].s)


def pool_gradients(graph: Graph, pool: Node) -> list[Node]:
    """Returns the plain `MaxPoolGrad` nodes of a plain `MaxPool`."""
    return [
        node
        for node in graph.readers(pool)
        if is_plain(graph, node, "MaxPoolGrad")
        and node.input[:2] == [pool.input[0], pool.name]
        and window(graph, node) == window(graph, pool)
    ]


def _kernel_shape(graph: Graph, node: Node) -> tuple[int | None, ...]:
    return graph.shape(node.name if node.op == "Conv2DBackpropFilter" else node.input[1])

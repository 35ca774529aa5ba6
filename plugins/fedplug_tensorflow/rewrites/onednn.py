"""Selects oneDNN's kernels for convolutions, pools and the dense layers beside them.

TensorFlow does this itself only at the top level of a graph, and not in the body of a
functional loop, where training runs. Its default kernels take about twice as long.

As at the top level, a fused ReLU may turn NaN into zero.
"""

import functools
import os
import platform

import tensorflow as tf
from tensorflow.python.framework import kernels

from .graph import Graph, Node
from .patterns import is_float_on_cpu, is_plain, pool_gradients, window

_PREFIX = "_MklNative"
_MATMUL = "_MklMatMul"
_LABEL = "MklNameChangeOp"
_GRADIENTS = ("Conv2DBackpropFilter", "Conv2DBackpropInput")


def use_onednn(graph: Graph) -> None:
    """Renames plain ops to their oneDNN twins, unless the user has turned oneDNN off."""
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS", "").lower() in ("0", "false") or not _available():
        return
    for pool in graph.find("MaxPool"):
        if is_plain(graph, pool, "MaxPool"):
            _select_pool(graph, pool)
    for conv in graph.find("Conv2D"):
        if _is_supported(graph, conv):
            _select_convolution(graph, conv)
    for op in _GRADIENTS:
        for node in graph.find(op):
            if _is_supported(graph, node):
                _select(node, _PREFIX + op)
    # The default kernel spends most of its time packing transposes.
    for node in graph.find("MatMul"):
        if is_float_on_cpu(node):
            _select(node, _MATMUL)


@functools.cache
def _available() -> bool:
    """Tells whether this build has the kernels, which are not part of TensorFlow's API."""
    ops = (*_GRADIENTS, "Conv2D", "FusedConv2D", "MaxPool", "MaxPoolGrad")
    # Builds for Arm register the same names, but are tuned for inference only.
    return platform.machine().lower() in ("x86_64", "amd64") and all(
        any(k.label == _LABEL for k in kernels.get_registered_kernels_for_op(name).kernel)
        for name in (_MATMUL, *(_PREFIX + op for op in ops))
    )


def _is_supported(graph: Graph, conv: Node) -> bool:
    if not is_plain(graph, conv, conv.op):
        return False
    # oneDNN 3.14 can write out of bounds for a strided 1x1 convolution.
    size, strides, _ = window(graph, conv)
    return size != (1, 1) or strides == (1, 1)


def _select(node: Node, op: str) -> None:
    node.op = op
    node.attr["_kernel"].s = _LABEL.encode()


def _select_pool(graph: Graph, pool: Node) -> None:
    """The pool gains an output, the positions of its maxima, so gradients need not search."""
    gradients = pool_gradients(graph, pool)
    for node in (pool, *gradients):
        _select(node, _PREFIX + node.op)
        node.attr["workspace_enabled"].b = True
    for node in gradients:
        node.input.append(f"{pool.name}:1")
        _skip_if_empty(graph, node)
    graph.set_shape(pool, graph.shape(pool.name))
    pool.attr["_output_shapes"].list.shape.add(unknown_rank=True)


def _skip_if_empty(graph: Graph, gradient: Node) -> None:
    """The kernel for a pool's gradient aborts the process if the batch is empty."""
    float32, uint8 = tf.float32.as_datatype_enum, tf.uint8.as_datatype_enum
    arguments = {"image": float32, "pooled": float32, "gradient": float32, "positions": uint8}
    kernel = tf.compat.v1.NodeDef(
        name="kernel", op=gradient.op, input=arguments, attr=gradient.attr
    )
    kernel.attr.pop("_output_shapes", None)
    kernel.attr.pop("_class", None)
    then = graph.add_function(arguments, [kernel], "kernel:output:0")
    otherwise = graph.add_function(arguments, [], "image")
    int64, boolean = tf.int64.as_datatype_enum, tf.bool.as_datatype_enum
    size = graph.add(gradient, "Size", [gradient.input[2]], T=float32, out_type=int64)
    filled = graph.add(gradient, "Cast", [size.name], SrcT=int64, DstT=boolean)
    graph.replace(gradient, "StatelessIf", [filled.name, *gradient.input])
    del gradient.attr["T"]
    gradient.attr["Tcond"].type = boolean
    gradient.attr["Tin"].list.type[:] = arguments.values()
    gradient.attr["Tout"].list.type[:] = [float32]
    gradient.attr["then_branch"].func.name = then
    gradient.attr["else_branch"].func.name = otherwise


def _select_convolution(graph: Graph, conv: Node) -> None:
    """Folds in a following bias and ReLU too, so as to pass over the output once."""
    chain = [conv]
    for op in ("BiasAdd", "Relu"):
        reader = next((r for r in graph.readers(chain[-1]) if is_plain(graph, r, op)), None)
        if reader is None or not graph.is_private(chain[-1], reader):
            break
        chain.append(reader)
    fast = graph.fork(conv)
    _select(fast, _PREFIX + ("FusedConv2D" if chain[1:] else "Conv2D"))
    if chain[1:]:
        fast.input.append(chain[1].input[1])
        fast.attr["fused_ops"].list.s[:] = [node.op.encode() for node in chain[1:]]
        fast.attr["num_args"].i = 1
        fast.attr["TArgs"].list.type[:] = [tf.float32.as_datatype_enum]
    # Given an empty batch, the kernel returns the shape of its input.
    shape = graph.integers(conv, [-1, *graph.shape(conv.name)[1:]])
    graph.replace(chain[-1], "Reshape", [fast.name, shape])

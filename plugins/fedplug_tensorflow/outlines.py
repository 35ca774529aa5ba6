"""Reads how large a payload's graph would become, without building any of it."""

import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from fedplug import ir
from fedplug.ir.outlines import Outline, Routine
from fedplug.types.shapes import check_declared_shape
from fedplug_tensorflow.graph_edits import called_functions, node_name, op_def
from fedplug_tensorflow.graphs import parse

# For the ops that make a tensor out of next to nothing, the input that gives its sizes.
_SIZE_INPUT = {
    **dict.fromkeys(["BroadcastTo", "Tile"], 1),
    **dict.fromkeys(["Empty", "Fill", "RandomStandardNormal", "RandomUniform"], 0),
    **dict.fromkeys(["RandomUniformInt", "TruncatedNormal", "StatelessRandomUniformV2"], 0),
    **dict.fromkeys(["StatelessRandomNormalV2", "StatelessTruncatedNormalV2"], 0),
}
# A string takes this much before its text.
_STRING_BYTES = 24
_LONGEST_SHAPE = 256


def outline(payload: ir.Compiled) -> Outline:
    """Returns a routine for the graph and for each function. A bad size is a ValueError."""
    _, graph_def = parse(payload.content)
    routines = {f.signature.name: _routine(f.node_def) for f in graph_def.library.function}
    if "" in routines or len(routines) < len(graph_def.library.function):
        raise ValueError("A TensorFlow payload is damaged: its functions lack distinct names.")
    return {**routines, "": _routine(graph_def.node)}


def _routine(nodes: Any) -> Routine:
    routine = Routine()
    constants = {node.name: node.attr.get("value") for node in nodes if node.op == "Const"}
    for node in nodes:
        routine.ops += 1 + _counted_outputs(node)
        routine.constant_bytes += sum(map(_bytes_in_memory, _tensors(node)))
        routine.calls += filter(None, [node.op, *(f.name for _, f in called_functions(node))])
        if (position := _SIZE_INPUT.get(node.op)) is not None:
            for name in node.input[position : position + 1]:
                if sizes := constants.get(node_name(name)):
                    _check_sizes(sizes.tensor)
    return routine


def _counted_outputs(node: Any) -> int:
    """One attribute, such as `num` of `Unpack`, can ask for any number of tensors."""
    names = (output.number_attr for output in getattr(op_def(node.op), "output_arg", ()))
    return sum(max(node.attr[name].i, 0) for name in names if name in node.attr)


def _tensors(node: Any) -> Iterator[Any]:
    for holder in (node, *(function for _, function in called_functions(node))):
        for value in holder.attr.values():
            yield from [value.tensor] if value.HasField("tensor") else value.list.tensor


def _shape(tensor: Any) -> tuple[int, ...]:
    shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
    if min(shape, default=0) < 0:
        raise ValueError("A TensorFlow payload is damaged: a constant has a negative size.")
    check_declared_shape(shape)
    return shape


def _bytes_in_memory(tensor: Any) -> int:
    """TensorFlow repeats a constant's last value until its shape is full."""
    count = math.prod(_shape(tensor))
    if tensor.dtype == tf.string.as_datatype_enum:
        texts = tensor.string_val
        repeats = max(count - len(texts), 0) * len(texts[-1]) if texts else 0
        return count * _STRING_BYTES + sum(map(len, texts)) + repeats
    try:
        width: int = tf.as_dtype(tensor.dtype).size
    except TypeError:
        raise ValueError(
            f"A TensorFlow payload is damaged: a constant has the unknown dtype {tensor.dtype}."
        ) from None
    return count * max(width, 1)


def _check_sizes(tensor: Any) -> None:
    integers = tf.int32.as_datatype_enum, tf.int64.as_datatype_enum
    if tensor.dtype in integers and math.prod(_shape(tensor)) <= _LONGEST_SHAPE:
        check_declared_shape(tuple(tf.make_ndarray(tensor).ravel().tolist()))

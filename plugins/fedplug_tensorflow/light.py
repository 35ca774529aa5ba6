"""Runs light payloads, such as a server's step, in the calling thread.

An eager call copies each tensor in and out and wakes other threads, which outweighs their work.
"""

import functools

from fedplug import FunctionType, StructType
from fedplug.types import STRING, is_static, tensor_leaves
from fedplug_tensorflow.graphs import Program
from fedplug_tensorflow.sessions import SessionPool, graph_of
from fedplug_tensorflow.xla.ops import ELEMENTWISE, REDUCTIONS

# Each takes time in proportion to its tensors, and none has state.
_LIGHT_OPS = ELEMENTWISE.union(
    REDUCTIONS,
    """
    AddN BroadcastTo ConcatV2 Const EnsureShape ExpandDims Fill GatherV2 Identity NoOp Pack
    Placeholder Range Reshape Select Shape Size Squeeze StridedSlice Unpack
    """.split(),
)
# An op over a larger tensor is worth sharing between cores.
_MOST_ELEMENTS = 1 << 20


# Each session has an idle thread, which ends when its payload leaves this cache.
@functools.lru_cache(maxsize=128)
def light_sessions(program: Program, spec: FunctionType) -> SessionPool | None:
    """Returns what runs the program on arrays, or None if it is not light."""
    ops = {node.op for node in program.graph_def.node}
    ends = StructType(spec.children())
    if program.takes_key or not (program.outputs and ops <= _LIGHT_OPS and is_static(ends)):
        return None
    if any(leaf.dtype == STRING for leaf in tensor_leaves(ends)):
        return None
    inputs = tensor_leaves(spec.parameter) if spec.parameter else []
    graph, feeds, fetches = graph_of(lambda *tensors: program.inline(tensors), inputs)
    made = (op.outputs for op in graph.get_operations() if op.type != "Placeholder")
    sizes = (tensor.shape.num_elements() for tensors in made for tensor in tensors)
    if any(size is None or size > _MOST_ELEMENTS for size in sizes):
        return None
    return SessionPool(graph, feeds, fetches)

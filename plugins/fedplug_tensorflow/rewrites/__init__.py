"""GraphDef rewrites that speed up convolutions and datasets on the CPU.

Each matches a pattern, keeps results up to float rounding, and leaves the rest alone.
"""

from collections.abc import Iterable, Sequence

import tensorflow as tf

from fedplug_tensorflow.graph_edits import all_nodes, copy_of, wants_xla

from .cropping import crop_discarded_borders
from .dataset_functions import keep_on_one_device
from .functions import rewrite_function
from .graph import Graph, Node
from .onednn import use_onednn
from .pooling import shrink_pool_gradients
from .sizes import detach_gradient_sizes

__all__ = ["rewrite"]

# Cropping needs the gradient ops to mirror the forward ones, which later passes undo.
_PASSES = (detach_gradient_sizes, crop_discarded_borders, shrink_pool_gradients, use_onednn)


def rewrite(graph_def: tf.compat.v1.GraphDef, outputs: Sequence[str]) -> tf.compat.v1.GraphDef:
    """Returns a faster equivalent of `graph_def`, or itself if no rewrite could apply.

    The tensors named in `outputs`, placeholders and stateful nodes keep their names and
    meanings. The result may name kernels of this TensorFlow build, so it is for running here,
    on the CPU: do not save it, differentiate it or compile it with XLA.
    """
    if _has_images(graph_def.node):
        graph_def = _rewritten(graph_def, outputs)
    names = [f.signature.name for f in graph_def.library.function if _has_images(f.node_def)]
    if names and not any(map(wants_xla, [*all_nodes(graph_def), *graph_def.library.function])):
        graph_def = copy_of(graph_def)
        for name in names:
            rewrite_function(name, graph_def, _rewritten)
    return keep_on_one_device(graph_def)


def _has_images(nodes: Iterable[Node]) -> bool:
    ops = {node.op for node in nodes}
    # Under TensorFlow 1's control flow, a new constant would lie outside its reader's frame.
    return not ops.isdisjoint(("Conv2D", "MaxPool")) and ops.isdisjoint(("Enter", "Switch"))


def _rewritten(graph_def: tf.compat.v1.GraphDef, outputs: Sequence[str]) -> tf.compat.v1.GraphDef:
    graph = Graph(graph_def, outputs)
    for apply in _PASSES:
        apply(graph)
        graph.prune()
    return graph.to_graph_def()

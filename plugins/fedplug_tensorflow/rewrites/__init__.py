"""GraphDef rewrites that speed up convolutions and datasets on the CPU.

Each matches a pattern, keeps results up to float rounding, and leaves the rest alone.
"""

from collections.abc import Sequence

import tensorflow as tf

from fedplug_tensorflow.graph_edits import all_nodes

from .cropping import crop_discarded_borders
from .dataset_functions import keep_on_one_device
from .graph import Graph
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
    if any("Dataset" in node.op for node in all_nodes(graph_def)):
        graph_def = keep_on_one_device(graph_def)
    ops = {node.op for node in graph_def.node}
    # Under TensorFlow 1's control flow, a new constant would lie outside its reader's frame.
    if ops.isdisjoint(("Conv2D", "MaxPool")) or not ops.isdisjoint(("Enter", "Switch")):
        return graph_def
    graph = Graph(graph_def, outputs)
    for apply in _PASSES:
        apply(graph)
        graph.prune()
    return graph.to_graph_def()

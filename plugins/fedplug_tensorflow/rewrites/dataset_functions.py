"""Makes the functions of datasets quick to start.

tf.data sets a function up again for each iterator, and so for each client. One that may span
devices is placed, optimised and partitioned each time, which takes milliseconds.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from fedplug_tensorflow.graph_edits import (
    ONE_DEVICE,
    all_nodes,
    called_functions,
    called_library,
    copy_of,
    functions_of,
    make_constant,
    mark_functions,
    wants_xla,
)

_CASES = {"PartitionedCall": "StatelessCase", "StatefulPartitionedCall": "Case"}


def keep_on_one_device(graph_def: Any) -> Any:
    """Returns the graph with its datasets' functions made to skip that, where it gains nothing."""
    if not any("Dataset" in node.op for node in all_nodes(graph_def)):
        return graph_def
    result = copy_of(graph_def)
    functions = functions_of(result.library)
    for node in [node for node in all_nodes(result) if "Dataset" in node.op]:
        reached = called_library([node], functions)
        # A convolution's fast kernel is chosen in that same step, unless it has been already.
        ops = {inner.op for function in reached for inner in function.node_def}
        if any("Conv" in op and not op.startswith("_Mkl") for op in ops):
            continue
        for _, function in called_functions(node):
            functions[function.name].attr[ONE_DEVICE].b = True
            # tf.data's optimiser would look inside, and fail on an int32 result that is so kept.
            functions[function.name].attr.pop("_tf_data_function", None)
        for function in reached:
            for call in list(function.node_def):
                if call.op in _CASES and not wants_xla(call):
                    _make_case(call, function.node_def)
    mark_functions(result, result.library.SerializeToString(deterministic=True))
    return result


def _make_case(call: Any, nodes: Any) -> None:
    """A call would partition its function too. A switch with one branch does not."""
    index = nodes.add(name=f"{call.name}_only_branch")
    make_constant(index, np.int32(0))
    case = tf.compat.v1.NodeDef(
        name=call.name,
        op=_CASES[call.op],
        input=[f"{index.name}:output:0", *call.input],
        attr={name: call.attr[name] for name in ("Tin", "Tout")},
    )
    case.attr["branches"].list.func.append(call.attr["f"].func)
    call.CopyFrom(case)

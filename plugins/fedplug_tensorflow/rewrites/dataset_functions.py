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
    wants_xla,
)

_CASES = {"PartitionedCall": "StatelessCase", "StatefulPartitionedCall": "Case"}


def keep_on_one_device(graph_def: Any) -> Any:
    """Returns a copy whose datasets' functions skip that work, unless they convolve."""
    result = copy_of(graph_def)
    functions = functions_of(result.library)
    for node in [node for node in all_nodes(result) if "Dataset" in node.op]:
        reached = called_library([node], functions)
        # Their fast kernels are chosen in that same step.
        if any("Conv" in inner.op for function in reached for inner in function.node_def):
            continue
        for _, function in called_functions(node):
            functions[function.name].attr[ONE_DEVICE].b = True
        for function in reached:
            for call in list(function.node_def):
                if call.op in _CASES and not wants_xla(call):
                    _make_case(call, function.node_def)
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

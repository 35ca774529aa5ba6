"""Lets a rewrite of graphs work on a function, such as the body of a loop or of a fold."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from fedplug_tensorflow.graph_edits import (
    argument_shape,
    called_library,
    callee_names,
    functions_of,
    node_name,
    output_index,
    output_positions,
)

# The last inputs of these are the last arguments of their functions.
_CALLS = frozenset(
    ["Case", "If", "ReduceDataset", "ScanDataset", "StatefulPartitionedCall", "While"]
)


def rewrite_function(name: str, graph_def: Any, apply: Callable[[Any, Sequence[str]], Any]) -> None:
    """Changes a function of the library as `apply(graph, outputs)` changes a graph."""
    functions = functions_of(graph_def.library)
    function = functions[name]
    count = len(function.signature.input_arg)
    arguments = [_argument(graph_def, function, index) for index in range(count)]
    nodes = {node.name: node for node in function.node_def}

    def numbered(tensor: str) -> str:
        owner = node_name(tensor)
        index = output_index(tensor, nodes.get(owner), functions)
        return tensor if tensor.startswith("^") else f"{owner}:{index}"

    body = tf.compat.v1.GraphDef(node=[*arguments, *nodes.values()], versions=graph_def.versions)
    body.library.function.extend(called_library(body.node, functions))
    for node in body.node:
        node.input[:] = map(numbered, node.input)
    results = {key: numbered(tensor) for key, tensor in function.ret.items()}
    body = apply(body, [*results.values(), *function.control_ret.values()])
    graph_def.library.function.extend(
        added for name, added in functions_of(body.library).items() if name not in functions
    )
    made = {node.name: node for node in body.node[count:]}

    def named(tensor: str) -> str:
        if tensor.startswith("^") or (owner := node_name(tensor)) not in made:
            return tensor.partition(":")[0]
        index, spans = output_index(tensor, None, {}), output_positions(made[owner], functions)
        return next(f"{owner}:{key}:{s.index(index)}" for key, s in spans.items() if index in s)

    for node in made.values():
        node.input[:] = map(named, node.input)
    function.ret.update({key: named(tensor) for key, tensor in results.items()})
    function.ClearField("node_def")
    function.node_def.extend(made.values())


def _argument(graph_def: Any, function: Any, index: int) -> Any:
    """Returns a node from which the shape of an argument, or of its variable, can be inferred."""
    argument = function.signature.input_arg[index]
    if argument.type == tf.resource.as_datatype_enum and (
        made := _variable(graph_def, function, argument.name)
    ):
        return tf.compat.v1.NodeDef(name=argument.name, op=made.op, attr=made.attr)
    node = tf.compat.v1.NodeDef(name=argument.name, op="Placeholder")
    node.attr["dtype"].type = argument.type
    node.attr["shape"].shape.CopyFrom(argument_shape(function, index).as_proto())
    return node


def _variable(graph_def: Any, function: Any, name: str) -> Any:
    """Returns the node that makes a variable of a function, or of the graph, if that is sure."""
    for node in function.node_def if function else graph_def.node:
        if node.name == name:
            return node if node.op == "VarHandleOp" else None
    names = [argument.name for argument in function.signature.input_arg]
    found = []
    for caller in (None, *graph_def.library.function):
        for node in caller.node_def if caller else graph_def.node:
            if function.signature.name not in callee_names(node):
                continue
            if node.op not in _CALLS or not _keeps_its_variables(graph_def, node):
                return None
            given = [tensor for tensor in node.input if not tensor.startswith("^")]
            source = node_name(given[names.index(name) - len(names)])
            found.append(_variable(graph_def, caller, source))
    return found[0] if found and all(other == found[0] for other in found) else None


def _keeps_its_variables(graph_def: Any, call: Any) -> bool:
    """A loop could hand its next turn other variables than it was given."""
    if call.op != "While":
        return True
    body = functions_of(graph_def.library)[call.attr["body"].func.name]
    return all(
        body.ret[returned.name] == given.name
        for given, returned in zip(body.signature.input_arg, body.signature.output_arg, strict=True)
        if given.type == tf.resource.as_datatype_enum
    )

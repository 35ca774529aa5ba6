"""Reads a payload's graph, and mends it so that it can be inlined anywhere, any number of times."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug import ir
from fedplug.serialization import computation_pb2 as pb

# A variable of this name is made anew each time that its op runs.
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_ANONYMOUS_TABLES = {
    "HashTableV2": "AnonymousHashTable",
    "MutableHashTableV2": "AnonymousMutableHashTable",
    "MutableHashTableOfTensorsV2": "AnonymousMutableHashTableOfTensors",
    "MutableDenseHashTableV2": "AnonymousMutableDenseHashTable",
}


@attrs.frozen(eq=False)
class Program:
    """A graph, with the names of its tensors for each leaf of the parameter and of the result."""

    graph_def: Any
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def inline(self, tensors: Sequence[Any]) -> list[Any]:
        """Adds the graph to the one that is being built, and returns its results."""
        if not self.outputs:
            return []
        present = {node.name for node in self.graph_def.node}
        # `identity` brings a tensor of an enclosing graph into this one.
        fed = {
            name: tf.identity(tensor)
            for name, tensor in zip(self.inputs, tensors, strict=True)
            if node_name(name) in present
        }
        # Importing changes the GraphDef that it is given.
        graph_def = tf.compat.v1.GraphDef()
        graph_def.CopyFrom(self.graph_def)
        return list(tf.graph_util.import_graph_def(graph_def, fed, list(self.outputs), "payload"))


def node_name(tensor_name: str) -> str:
    """Returns the node that an input, such as "^a" or "a:1", refers to."""
    return tensor_name.lstrip("^").partition(":")[0]


def all_nodes(graph_def: Any) -> Iterator[Any]:
    """Yields the nodes of a graph and of its function library."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


@functools.lru_cache(maxsize=512)
def read_program(payload: ir.Compiled) -> Program:
    """Returns the program in a payload. Its state is private, and new at every run."""
    assert isinstance(payload.content, bytes)
    message = pb.TensorFlow.FromString(payload.content)
    graph_def = tf.compat.v1.GraphDef.FromString(message.graph_def.value)
    inputs, outputs = tuple(_names(message.parameter)), tuple(_names(message.result))
    for node in all_nodes(graph_def):
        node.ClearField("device")
        node.attr.pop("_class", None)
        _make_private(node)
    nodes = {node.name: node for node in graph_def.node}
    if token := nodes.get(node_name(message.session_token_tensor_name)):
        make_constant(token, "")
    needed = _ancestors(nodes, outputs)
    if message.initialize_op:
        initializers = _ancestors(nodes, [message.initialize_op])
        _run_after(message.initialize_op, nodes, needed - initializers)
        needed |= initializers
    kept = [node for node in graph_def.node if node.name in needed]
    pruned = tf.compat.v1.GraphDef(
        node=kept, library=graph_def.library, versions=graph_def.versions
    )
    rename_functions(pruned, hashlib.sha256(payload.content).hexdigest()[:12])
    return Program(pruned, inputs, outputs)


def _names(binding: pb.TensorFlow.Binding) -> Iterator[str]:
    match binding.WhichOneof("binding"):
        case "struct":
            for element in binding.struct.element:
                yield from _names(element)
        case "tensor":
            yield binding.tensor.tensor_name
        case "sequence":
            if not binding.sequence.variant_tensor_name:
                raise NotImplementedError(
                    "A sequence that is bound as a serialized graph cannot run."
                )
            yield binding.sequence.variant_tensor_name


def make_constant(node: Any, value: Any) -> None:
    """Turns a placeholder into a constant."""
    tensor = tf.make_tensor_proto(value)
    node.op = "Const"
    node.ClearField("attr")
    node.attr["dtype"].type = tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)


def _make_private(node: Any) -> None:
    """Named variables and tables would be shared between calls, clients and threads."""
    if node.op == "VarHandleOp":
        node.attr["shared_name"].s = _ANONYMOUS
    elif node.op in _ANONYMOUS_TABLES:
        node.op = _ANONYMOUS_TABLES[node.op]
        for name in ("container", "shared_name", "use_node_name_sharing"):
            node.attr.pop(name, None)


def _ancestors(nodes: dict[str, Any], names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    pending = list(names)
    while pending:
        if (name := node_name(pending.pop())) not in found:
            found.add(name)
            pending += nodes[name].input
    return found


def _run_after(initializer: str, nodes: dict[str, Any], later: set[str]) -> None:
    """Nothing in a saved graph orders its results after its initializer."""
    for name in later:
        node = nodes[name]
        if node.op not in ("Const", "Placeholder"):
            node.input.append(f"^{node_name(initializer)}")


def rename_functions(graph_def: Any, suffix: str) -> None:
    """Names come from a counter in the process that traced them, so two payloads' can clash."""
    library = graph_def.library
    renamed = {f.signature.name: f"{f.signature.name}_{suffix}" for f in library.function}

    def rename_in(attributes: Any) -> None:
        for value in attributes.values():
            for function in (value.func,) if value.HasField("func") else value.list.func:
                function.name = renamed.get(function.name, function.name)
                rename_in(function.attr)

    if not renamed:
        return
    for node in all_nodes(graph_def):
        node.op = renamed.get(node.op, node.op)
        rename_in(node.attr)
    for function in library.function:
        function.signature.name = renamed[function.signature.name]
    for gradient in library.gradient:
        gradient.function_name = renamed.get(gradient.function_name, gradient.function_name)
        gradient.gradient_func = renamed.get(gradient.gradient_func, gradient.gradient_func)

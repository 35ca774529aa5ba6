"""Reads a payload's graph, and mends it so that it can be inlined anywhere, any number of times."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import tensorflow as tf
from google.protobuf.message import DecodeError

from fedplug import FunctionType, TensorType
from fedplug.serialization import computation_pb2 as pb
from fedplug_tensorflow import randomness
from fedplug_tensorflow.graph_edits import (
    ANONYMOUS,
    all_nodes,
    ancestors,
    copy_of,
    make_constant,
    mark_functions,
    node_name,
)
from fedplug_tensorflow.payloads import content_of

KEY = TensorType("uint64", [2])
_OWN_KEY = "fedplug_key"

_ANONYMOUS_TWINS = {
    "IteratorV2": "AnonymousIteratorV3",
    "HashTableV2": "AnonymousHashTable",
    "MutableHashTableV2": "AnonymousMutableHashTable",
    "MutableHashTableOfTensorsV2": "AnonymousMutableHashTableOfTensors",
    "MutableDenseHashTableV2": "AnonymousMutableDenseHashTable",
}


KERNEL_RESOURCES = frozenset(
    [
        "MutexV2",
        *(f"{kind}QueueV2" for kind in ("FIFO", "PaddingFIFO", "Priority", "RandomShuffle")),
    ]
)


@attrs.frozen(eq=False, slots=False)
class Program:
    """A graph, with the names of its tensors for each leaf of the parameter and of the result."""

    graph_def: Any
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # Whether its last input is made from a key.
    takes_key: bool = False
    # If it draws from that key, what each of its random ops adds to it.
    streams: Any = None

    @functools.cached_property
    def shares_state(self) -> bool:
        """Whether it has a resource that lives in its kernel, so each run needs new kernels."""
        return any(
            node.op in KERNEL_RESOURCES or randomness.keeps_its_generator(node)
            for node in all_nodes(self.graph_def)
        )

    def seeded(self, key: Any) -> "Program":
        """Returns the program for one run, with any generators in its kernels set from `key`."""
        graph_def = randomness.seeded(self.graph_def, key)
        mark_functions(graph_def, key.tobytes())
        return attrs.evolve(self, graph_def=graph_def)

    def inline(self, tensors: Sequence[Any]) -> list[Any]:
        """Adds the graph to the one that is being built. Any key is the last of the `tensors`."""
        if not self.outputs:
            return []
        if self.streams is not None:
            tensors = [*tensors[:-1], randomness.new_state(tensors[-1], self.streams)]
        present = {node.name for node in self.graph_def.node}
        # `identity` brings a tensor of an enclosing graph into this one.
        fed = {
            name: tf.identity(tensor)
            for name, tensor in zip(self.inputs, tensors, strict=True)
            if node_name(name) in present
        }
        # Importing changes the GraphDef that it is given.
        graph_def = copy_of(self.graph_def)
        return list(tf.graph_util.import_graph_def(graph_def, fed, list(self.outputs), "payload"))


def parse(content: Any) -> tuple[pb.TensorFlow, Any]:
    """Returns a payload's message, and its graph as it was saved."""
    try:
        message = pb.TensorFlow.FromString(content)
        return message, tf.compat.v1.GraphDef.FromString(message.graph_def.value)
    except DecodeError as error:
        raise ValueError(f"A TensorFlow payload is damaged: {error}") from None


@functools.lru_cache(maxsize=512)
def read_program(content: Any) -> Program:
    """Returns the program in a payload. Its state is private, and new at every run."""
    message, graph_def = parse(content)
    for node in all_nodes(graph_def):
        node.ClearField("device")
        node.attr.pop("_class", None)
        _make_private(node)
    inputs = tuple(_carrier(graph_def, leaf, fed=True) for leaf in bound_leaves(message.parameter))
    outputs = tuple(_carrier(graph_def, leaf, fed=False) for leaf in bound_leaves(message.result))
    nodes = {node.name: node for node in graph_def.node}
    if token := nodes.get(node_name(message.session_token_tensor_name)):
        make_constant(token, "")
    needed = ancestors(nodes, outputs)
    if message.initialize_op:
        initializers = ancestors(nodes, [message.initialize_op])
        _run_after(message.initialize_op, nodes, needed - initializers)
        needed |= initializers
    kept = [node for node in graph_def.node if node.name in needed]
    pruned = tf.compat.v1.GraphDef(
        node=kept, library=graph_def.library, versions=graph_def.versions
    )
    mark_functions(pruned, content)
    return Program(pruned, inputs, outputs)


@functools.lru_cache(maxsize=512)
def runnable_program(content: Any) -> Program:
    """Like `read_program`, but with any random numbers made from a key."""
    program = read_program(content)
    if program.outputs == (f"{_OWN_KEY}:0",):
        with tf.Graph().as_default() as graph:
            key = tf.compat.v1.placeholder(tf.uint64, KEY.shape)
            output = tf.identity(key)
        return Program(graph.as_graph_def(), (key.name,), (output.name,), True)
    if (keyed := randomness.keyed(program.graph_def)) is None:
        return program
    graph_def, streams = keyed
    mark_functions(graph_def, content)
    inputs = (*program.inputs, f"{randomness.STATE}:0")
    return Program(graph_def, inputs, program.outputs, True, streams)


@functools.cache
def key_content() -> bytes:
    """Returns the content of the random payload whose result is its own key."""
    with tf.Graph().as_default() as graph:
        key = tf.raw_ops.NonDeterministicInts(shape=KEY.shape, dtype=tf.uint64, name=_OWN_KEY)
    return content_of(graph.as_graph_def(), FunctionType(None, KEY), [], [key], {})


def bound_leaves(binding: pb.TensorFlow.Binding) -> Iterator[pb.TensorFlow.Binding]:
    """Yields the bindings of tensors and sequences, depth first."""
    if binding.HasField("struct"):
        for element in binding.struct.element:
            yield from bound_leaves(element)
    elif binding.WhichOneof("binding"):
        yield binding


def _carrier(graph_def: Any, leaf: pb.TensorFlow.Binding, fed: bool) -> str:
    """Returns the name of a leaf's tensor. A dataset that is bound as a string gains a variant."""
    if not (serialized := leaf.sequence.graph_def_tensor_name):
        return leaf.tensor.tensor_name or leaf.sequence.variant_tensor_name
    variant = graph_def.node.add(name=f"fedplug_dataset_{len(graph_def.node)}")
    if fed:
        variant.op, variant.attr["dtype"].type = "Placeholder", tf.variant.as_datatype_enum
        for node in graph_def.node:
            if node.name == node_name(serialized):
                node.ClearField("attr")
                node.op, node.input[:] = "DatasetToGraphV2", [variant.name]
    else:
        variant.op, variant.input[:] = "DatasetFromGraph", [serialized]
    return f"{variant.name}:0"


def _make_private(node: Any) -> None:
    """Named variables, tables and iterators would be shared between calls, clients and threads."""
    if node.op == "VarHandleOp":
        node.attr["shared_name"].s = ANONYMOUS.encode()
    elif node.op in KERNEL_RESOURCES:
        node.attr["shared_name"].s = b""
    elif node.op in _ANONYMOUS_TWINS:
        node.op = _ANONYMOUS_TWINS[node.op]
        for name in ("container", "shared_name", "use_node_name_sharing"):
            node.attr.pop(name, None)


def _run_after(initializer: str, nodes: dict[str, Any], later: set[str]) -> None:
    """Nothing in a saved graph orders its results after its initializer."""
    for name in later:
        node = nodes[name]
        if node.op not in ("Const", "Placeholder"):
            node.input.append(f"^{node_name(initializer)}")

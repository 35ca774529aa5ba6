"""An editable copy of a GraphDef that knows its tensors' shapes and readers."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from fedplug_tensorflow.graph_edits import copy_of, digest, node_name

Node: TypeAlias = Any  # A NodeDef.
Shape: TypeAlias = tuple[int | None, ...]

# Only ops that the passes can orphan are pruned, so that no side effect is ever lost.
_PRUNED = frozenset(
    [
        "AddV2",
        "BiasAdd",
        "Const",
        "Conv2D",
        "Conv2DBackpropInput",
        "MaxPoolGrad",
        "Mul",
        "Pad",
        "Relu",
        "ReluGrad",
        "Shape",
        "ShapeN",
        "Slice",
    ]
)


def _canonical(tensor: str) -> str:
    return tensor.removesuffix(":0")


class Graph:
    """Tensors are named as in a NodeDef's inputs: a node's first output has the node's name."""

    def __init__(self, graph_def: tf.compat.v1.GraphDef, outputs: Sequence[str]) -> None:
        self._def = copy_of(graph_def)
        self._nodes: dict[str, Node] = {node.name: node for node in self._def.node}
        self._pinned = {node_name(name) for name in outputs}
        for node in self._def.node:
            node.input[:] = [_canonical(name) for name in node.input]
            self._pinned.update(node_name(name) for name in node.input if name.startswith("^"))
            if "_class" in node.attr:
                self._pinned.update(
                    s.decode().partition("@")[2] for s in node.attr["_class"].list.s
                )
        with tf.Graph().as_default() as imported:
            tf.import_graph_def(self._def, name="")
        self._shapes: dict[str, Shape] = {
            _canonical(tensor.name): tuple(tensor.shape.as_list())
            for operation in imported.get_operations()
            for tensor in operation.outputs
            if tensor.shape.rank is not None
        }

    def find(self, op: str) -> list[Node]:
        """Returns the nodes of type `op`."""
        return [node for node in self._nodes.values() if node.op == op]

    def producer(self, tensor: str) -> Node:
        """Returns the node that computes `tensor`."""
        return self._nodes[node_name(tensor)]

    def readers(self, node: Node) -> list[Node]:
        """Returns the nodes that take the first output of `node`."""
        name = node.name
        return [other for other in self._nodes.values() if name in other.input]

    def is_private(self, node: Node, *readers: Node) -> bool:
        """Tells whether nothing but `readers` would notice a change to the value of `node`."""
        allowed = {reader.name for reader in readers}
        return node.name not in self._pinned and all(r.name in allowed for r in self.readers(node))

    def shape(self, tensor: str) -> Shape:
        """Returns the static shape of `tensor`, which is empty if even its rank is unknown."""
        return self._shapes.get(tensor, ())

    def set_shape(self, node: Node, shape: Shape) -> None:
        """Records the shape of a node's only output."""
        self._shapes[node.name] = shape
        node.attr["_output_shapes"].list.ClearField("shape")
        node.attr["_output_shapes"].list.shape.append(tf.TensorShape(shape).as_proto())

    def add(self, near: Node, op: str, inputs: Sequence[str], **types: int) -> Node:
        """Adds a node named after `near`, on its device; `types` are its DataType attributes."""
        name = f"{near.name}/{op}"
        while name in self._nodes:
            name += "_"
        node = self._def.node.add(name=name, op=op, input=inputs, device=near.device)
        for key, value in types.items():
            node.attr[key].type = value
        self._nodes[name] = node
        return node

    def integers(self, near: Node, values: Sequence[object]) -> str:
        """Adds an int32 constant."""
        node = self.add(near, "Const", [], dtype=tf.int32.as_datatype_enum)
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(values, tf.int32))
        return str(node.name)

    def add_function(self, arguments: Mapping[str, int], body: Sequence[Node], result: str) -> str:
        """Adds a function with one float32 result to the library, and returns its name."""
        functions = self._def.library.function
        function = functions.add(node_def=body, ret={"result": result})
        for name, dtype in arguments.items():
            function.signature.input_arg.add(name=name, type=dtype)
        function.signature.output_arg.add(name="result", type=tf.float32.as_datatype_enum)
        # Graphs that are imported together share a library, so names must follow content.
        code = function.SerializeToString(deterministic=True)
        name = function.signature.name = f"rewritten_{digest(code)}"
        if any(other.signature.name == name for other in functions[:-1]):
            del functions[-1]
        return name

    def fork(self, node: Node) -> Node:
        """Adds a copy of `node` under a new name."""
        copy = self.add(node, node.op, node.input)
        for key, value in node.attr.items():
            copy.attr[key].CopyFrom(value)
        self._shapes[copy.name] = self.shape(node.name)
        return copy

    def replace(self, node: Node, op: str, inputs: Sequence[str], like: Node = None) -> None:
        """Computes the value of `node` another way, with the attributes of `like` or only `T`."""
        attrs = {"T": node.attr["T"]} if like is None else like.attr
        new = tf.compat.v1.NodeDef(
            name=node.name, op=op, input=inputs, device=node.device, attr=attrs
        )
        new.attr.pop("_output_shapes", None)
        node.CopyFrom(new)
        if shape := self.shape(node.name):
            self.set_shape(node, shape)

    def prune(self) -> None:
        """Drops unread nodes, which would otherwise count as readers."""
        while True:
            used = self._pinned.union(node_name(t) for n in self._nodes.values() for t in n.input)
            dead = [k for k, n in self._nodes.items() if k not in used and n.op in _PRUNED]
            if not dead:
                return
            for name in dead:
                del self._nodes[name]

    def to_graph_def(self) -> tf.compat.v1.GraphDef:
        """Returns the graph as it now stands."""
        return tf.compat.v1.GraphDef(
            node=self._nodes.values(), library=self._def.library, versions=self._def.versions
        )

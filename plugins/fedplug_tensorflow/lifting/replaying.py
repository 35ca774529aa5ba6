"""Builds a graph again, op by op, with its calls inlined and its variables turned into values."""

import graphlib
import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug.extend import CannotStageError
from fedplug_tensorflow.graph_edits import (
    ANONYMOUS,
    functions_of,
    node_name,
    op_def,
    output_index,
    wants_xla,
)

# A sparse update of a value copies all of it, where one of a variable touches only its rows.
_MOST_ELEMENTS_SCATTERED = 1 << 14


@attrs.define(eq=False)
class Cell:
    """A variable, or a part of a loop's state, and the tensor that it holds at present."""

    spec: Any
    value: Any = None

    def assign(self, tensor: Any) -> None:
        self.value = self.fitted(tensor)

    def fitted(self, tensor: Any) -> Any:
        stated = tensor.shape.is_subtype_of(self.spec.shape)
        return tensor if stated else tf.ensure_shape(tensor, self.spec.shape)


class Replay:
    """Runs nodes on the default graph's tensors, in one order that their edges allow."""

    def __init__(self, library: Any) -> None:
        self.functions = functions_of(library)
        # The last op with state, such as an assertion. All that follows waits for it.
        self.barrier: list[Any] = []

    def run(
        self, nodes: Sequence[Any], known: dict[str, list[Any]], scoped: bool = False
    ) -> Callable[[str], Any]:
        """Runs the nodes whose outputs are not `known`. Returns what finds an output by name.

        If `scoped`, the ops that stand for a node are named under its position in `nodes`.
        """
        by_name = {node.name: node for node in nodes}

        def find(name: str) -> Any:
            owner = node_name(name)
            return known[owner][output_index(name, by_name.get(owner), self.functions)]

        for position in _in_order(nodes):
            if (node := nodes[position]).name not in known:
                inputs = [find(name) for name in node.input if name[0] != "^"]
                if scoped:
                    with tf.compat.v1.get_default_graph().name_scope(str(position)):
                        known[node.name] = self.apply(node, inputs)
                else:
                    known[node.name] = self.apply(node, inputs)
        return find

    def call(self, function: Any, arguments: Sequence[Any]) -> list[Any]:
        """Inlines a function."""
        signature = function.signature
        given = {arg.name: [x] for arg, x in zip(signature.input_arg, arguments, strict=True)}
        find = self.run(function.node_def, given)
        return [find(function.ret[arg.name]) for arg in signature.output_arg]

    def callee(self, node: Any, attribute: str) -> Any:
        """Returns the function that an attribute names."""
        return self.functions[node.attr[attribute].func.name]

    def finished(self, tensors: Sequence[Any]) -> list[Any]:
        """Returns the tensors, as they are once every op with state has run."""
        with tf.control_dependencies(self.barrier):
            return [tf.identity(tensor) for tensor in tensors]

    def apply(self, node: Any, inputs: list[Any]) -> list[Any]:
        """Returns a node's outputs."""
        match node.op, inputs:
            case "Identity" | "IdentityN" | "NoOp", _:
                return inputs
            case "PartitionedCall" | "StatefulPartitionedCall", _ if not wants_xla(node):
                return self.call(self.callee(node, "f"), inputs)
            case name, _ if name in self.functions and not wants_xla(node):
                return self.call(self.functions[name], inputs)
            case "If" | "StatelessIf", [test, *_] if test.dtype == tf.bool and test.shape == ():
                return self._branch(node, inputs)
            case "VarHandleOp", _:
                shape = tf.TensorShape(node.attr["shape"].shape)
                return [Cell(tf.TensorSpec(shape, node.attr["dtype"].type))]
            case "AssignVariableOp", [Cell() as cell, value]:
                cell.assign(value)
            case "AssignAddVariableOp", [Cell() as cell, step] if _is_sized(cell):
                cell.assign(tf.raw_ops.AddV2(x=cell.value, y=cell.fitted(step)))
            case "AssignSubVariableOp", [Cell() as cell, step] if _is_sized(cell):
                cell.assign(tf.raw_ops.Sub(x=cell.value, y=cell.fitted(step)))
            case "ReadVariableOp", [Cell(value=value)] if value is not None:
                return [value]
            case "VariableShape", [Cell(value=value)]:
                return [tf.shape(value, _attribute(node, "out_type").type or tf.int32)]
            case "ResourceGather", [Cell() as cell, rows] if not _attribute(node, "batch_dims").i:
                with tf.control_dependencies(self.barrier):
                    return [tf.raw_ops.GatherV2(params=cell.value, indices=rows, axis=0)]
            case "DisableCopyOnRead", [Cell()]:
                pass
            case _:
                return self._copy(node, inputs)
        return []

    def _branch(self, node: Any, inputs: list[Any]) -> list[Any]:
        test, *arguments = inputs
        branches = self.callee(node, "else_branch"), self.callee(node, "then_branch")
        if (taken := tf.get_static_value(test)) is not None:
            return self.call(branches[bool(taken)], arguments)
        if not (cells := _cells_in(node, arguments)):
            return self._copy(node, inputs)
        before, barrier = [cell.value for cell in cells], self.barrier

        def traced(function: Any) -> list[Any]:
            self.barrier = []
            for cell, value in zip(cells, before, strict=True):
                cell.value = value
            results = self.call(function, arguments)
            return self.finished([*(cell.value for cell in cells), *results])

        with tf.control_dependencies(barrier):
            outputs = tf.cond(test, lambda: traced(branches[1]), lambda: traced(branches[0]))
        self.barrier = [outputs[0].op]
        for cell, value in zip(cells, outputs, strict=False):
            cell.assign(value)
        return list(outputs[len(cells) :])

    def _copy(self, node: Any, inputs: list[Any]) -> list[Any]:
        """Adds the node as it is. Any variable that it takes is made for it, and read back."""
        handles = {cell: _variable(cell) for cell in _cells_in(node, inputs)}
        if node.op.startswith(("ResourceScatter", "ResourceSparse", "ResourceStrided")):
            sizes = (cell.spec.shape.num_elements() or math.inf for cell in handles)
            if max(sizes, default=0) > _MOST_ELEMENTS_SCATTERED:
                raise CannotStageError(f"{node.op} updates a large variable in place")
        graph, stateful = tf.compat.v1.get_default_graph(), op_def(node.op).is_stateful
        tensors = [handles[x] if isinstance(x, Cell) else x for x in inputs]
        with graph.control_dependencies(self.barrier if inputs or stateful else []):
            op = graph.create_op(node.op, tensors, attrs=dict(node.attr))
        if stateful and not (handles and node.op.startswith("Resource")):
            self.barrier = [op]
        with graph.control_dependencies([op]):
            for cell, handle in handles.items():
                cell.assign(tf.raw_ops.ReadVariableOp(resource=handle, dtype=cell.spec.dtype))
        if node.op == "While":  # It hands back each variable where it was given.
            pairs = zip(inputs, op.outputs, strict=True)
            return [given if isinstance(given, Cell) else output for given, output in pairs]
        if handles and any(output.dtype in (tf.resource, tf.variant) for output in op.outputs):
            raise CannotStageError(f"the result of {node.op} may hold on to a variable")
        return list(op.outputs)


def _cells_in(node: Any, inputs: Sequence[Any]) -> list[Cell]:
    if not all(isinstance(x, Cell) or tf.is_tensor(x) for x in inputs):
        raise CannotStageError(f"the sequence is read by {node.op}")
    return list(dict.fromkeys(x for x in inputs if isinstance(x, Cell)))


def _variable(cell: Cell) -> Any:
    spec = cell.spec
    handle = tf.raw_ops.VarHandleOp(dtype=spec.dtype, shape=spec.shape, shared_name=ANONYMOUS)
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=cell.value)]):
        return tf.identity(handle)


def _is_sized(cell: Cell) -> bool:
    """Only then can a step be held to the variable's shape, and kept from broadcasting."""
    return bool(cell.spec.shape.is_fully_defined())


def _attribute(node: Any, name: str) -> Any:
    return node.attr.get(name, tf.compat.v1.AttrValue())


def _in_order(nodes: Sequence[Any]) -> Iterator[int]:
    """Yields each node's position after those of its inputs, and otherwise as they are listed."""
    positions = {node.name: position for position, node in enumerate(nodes)}
    sorter = graphlib.TopologicalSorter[int]()
    for position, node in enumerate(nodes):
        sorter.add(position, *(positions[n] for n in map(node_name, node.input) if n in positions))
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for position in sorter.get_ready():
            heapq.heappush(ready, position)
        yield (first := heapq.heappop(ready))
        sorter.done(first)

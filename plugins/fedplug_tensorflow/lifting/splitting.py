"""Splits a payload that folds a sequence into `after(sequence_reduce(sequence, before, step))`.

A loop over clients can then hold the fold as a plain loop, where tf.data would take up to
milliseconds to start at each client. `after` works out again what it needs of `before`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from fedplug import FunctionType, SequenceType, StructType, TensorType, Type, ir
from fedplug.extend import CannotStageError, Effect
from fedplug.types import leaves, tensor_leaves
from fedplug_tensorflow import effects
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.graph_edits import ancestors, called_library, functions_of
from fedplug_tensorflow.graphs import KEY, key_content, runnable_program
from fedplug_tensorflow.lifting.folds import FoldingReplay, Source, Step
from fedplug_tensorflow.lifting.replaying import Cell
from fedplug_tensorflow.payloads import content_of, lines_of
from fedplug_tensorflow.specs import tensor_spec


def split_fold(payload: ir.Compiled) -> ir.Node:
    """Returns a function that gives the same results and draws, or raises if that is not sure."""
    if effects.effect(payload.content) is Effect.UNKNOWN:
        raise CannotStageError("it may do I/O")
    with tf.Graph().as_default():
        return _Splitter(payload).function()


def _placeholder(spec: Any) -> Any:
    return tf.compat.v1.placeholder(spec.dtype, spec.shape)


def _type_of(cell: Cell) -> TensorType:
    if cell.spec.dtype in (tf.resource, tf.variant):
        raise CannotStageError("its fold uses a table, a tensor list or another dataset")
    return TensorType(cell.spec.dtype, cell.spec.shape)


def _leaves_in(node: ir.Node) -> Iterator[ir.Node]:
    if isinstance(spec := node.type_signature, StructType):
        for index in range(len(spec)):
            yield from _leaves_in(ir.element(node, index))
    else:
        yield node


class _Splitter:
    """Replays the payload in the default graph, from which `before` and `after` are both cut."""

    def __init__(self, payload: ir.Compiled) -> None:
        self._payload, program = payload, runnable_program(payload.content)
        self._argument = ir.Reference("arg", payload.type_signature.parameter)
        self._given = list(_leaves_in(self._argument))
        self._locals: list[tuple[str, ir.Node]] = []
        if program.takes_key:  # With its key as a value, the rest is pure.
            spec = FunctionType(None, KEY)
            key = ir.Compiled(payload.backend, key_content(), spec, payload.name, payload.site)
            self._given.append(self._bind("key", ir.Call(key)))
        with tf.Graph().as_default() as graph:
            fed = [_placeholder(tensor_spec(leaf.type_signature)) for leaf in self._given]
            self._outputs = [tensor.name for tensor in program.inline(fed)]
        self._graph_def = graph.as_graph_def()
        self._replay = FoldingReplay(self._graph_def.library, self._fold)
        # Each tensor that the graph is fed, with the node that gives it.
        self._inputs: list[tuple[Any, ir.Node]] = []
        self._known: dict[str, list[Any]] = {}
        for position, (tensor, leaf) in enumerate(zip(fed, self._given, strict=True)):
            is_sequence = isinstance(leaf.type_signature, SequenceType)
            self._known[tensor.op.name] = [Source(position) if is_sequence else self._feed(leaf)]
        self._folded: set[int] = set()
        self._graph = tf.compat.v1.get_default_graph()

    def function(self) -> ir.Node:
        find = self._replay.run(self._graph_def.node, self._known, scoped=True)
        if not self._folded:
            raise CannotStageError("it folds no sequence")
        results = [find(name) for name in self._outputs]
        after = self._call(self._inputs, results, self._payload.type_signature.result)
        used = ir.free_variables(ir.Struct([after, *(value for _, value in self._locals)]))
        if not used >= {f"end{position}" for position in self._folded}:
            raise CannotStageError("a fold's result is unused, so its checks could be dropped")
        argument = self._argument
        return ir.Lambda(argument.name, argument.type_signature, ir.Block(self._locals, after))

    def _bind(self, name: str, value: ir.Node) -> ir.Node:
        self._locals.append((name, value))
        return ir.Reference(name, value.type_signature)

    def _feed(self, node: ir.Node) -> Any:
        self._inputs.append((_placeholder(tensor_spec(node.type_signature)), node))
        return self._inputs[-1][0]

    def _fold(self, position: int, cells: list[Cell], step: Step) -> None:
        # A dataset that shuffles gives another order at each read, and a stage reads it once.
        if position in self._folded or tf.compat.v1.get_default_graph() is not self._graph:
            raise CannotStageError("it reads a sequence more than once")
        self._folded.add(position)
        starts, types = [cell.value for cell in cells], StructType(map(_type_of, cells))
        start = self._bind(f"start{position}", self._call(self._inputs, starts, types))
        sequence = self._given[position]
        op, slots = self._operator(sequence.type_signature.children()[0], cells, start, step)
        firsts = {slot: index for index, slot in slots.items()}
        zero = ir.Struct(ir.element(start, firsts[slot]) for slot in range(len(firsts)))
        operands = ir.Struct([sequence, zero, op])
        spec = FunctionType(operands.type_signature, zero.type_signature)
        end = self._bind(f"end{position}", ir.Call(ir.Intrinsic("sequence_reduce", spec), operands))
        ends = [self._feed(leaf) for leaf in _leaves_in(end)]
        for index, cell in enumerate(cells):
            cell.value = ends[slots[index]] if index in slots else starts[index]

    def _operator(
        self, element: Type, cells: list[Cell], start: ir.Node, step: Step
    ) -> tuple[ir.Node, dict[int, int]]:
        """Returns the fold's operator, and for each cell that it changes, its slot in the state."""
        barrier, starts = self._replay.barrier, [cell.value for cell in cells]
        scope = self._graph.get_name_scope()
        with tf.Graph().as_default() as graph, graph.name_scope(scope):
            self._replay.barrier = []
            held = [_placeholder(cell.spec) for cell in cells]
            for cell, tensor in zip(cells, held, strict=True):
                cell.value = tensor
            item = [_placeholder(tensor_spec(leaf)) for leaf in tensor_leaves(element)]
            step(list(datasets.layout_of(element).to_components(item)))
            # Cells that start alike and change alike share a slot. AutoGraph holds all twice.
            distinct: dict[tuple[int, int, Any], tuple[int, Cell]] = {}
            slots = {
                index: distinct.setdefault(
                    (id(starts[index]), id(cell.value), cell.spec), (len(distinct), cell)
                )[0]
                for index, cell in enumerate(cells)
                if cell.value is not held[index]
            }
            changed = [cell for _, cell in distinct.values()]
            state_type = StructType(map(_type_of, changed))
            pair = ir.Reference("pair", StructType([state_type, element]))
            state = ir.element(pair, 0)
            given = [
                ir.element(state, slots[index]) if index in slots else ir.element(start, index)
                for index in range(len(cells))
            ]
            inputs = zip([*held, *item], [*given, *_leaves_in(ir.element(pair, 1))], strict=True)
            body = self._call(list(inputs), [cell.value for cell in changed], state_type)
        self._replay.barrier = barrier
        return ir.Lambda(pair.name, pair.type_signature, body), slots

    def _call(
        self, inputs: Sequence[tuple[Any, ir.Node]], results: Sequence[Any], spec: Type
    ) -> ir.Node:
        """Returns a call of the part of the default graph that gives the `results`."""
        if not leaves(spec) or len(tensor_leaves(spec)) != len(results):
            raise CannotStageError("a part of it would give no tensor, or a sequence")
        outputs = self._replay.finished(results)
        whole = tf.compat.v1.get_default_graph().as_graph_def()
        names = ancestors({node.name: node for node in whole.node}, (t.name for t in outputs))
        kept = [node for node in whole.node if node.name in names]
        graph_def = tf.compat.v1.GraphDef(node=kept, versions=whole.versions)
        functions = self._replay.functions | functions_of(whole.library)
        graph_def.library.function.extend(called_library(kept, functions))
        inputs = [(tensor, node) for tensor, node in inputs if tensor.op.name in names]
        argument = ir.Struct(node for _, node in inputs)
        signature = FunctionType(argument.type_signature, spec)
        fed = [tensor for tensor, _ in inputs]
        content = content_of(graph_def, signature, fed, outputs, dict(self._lines(names)))
        if effects.effect(content) is not Effect.NONE:
            raise CannotStageError("an op draws without the key")
        payload = self._payload
        return ir.Call(ir.Compiled(payload.backend, content, signature, payload.name), argument)

    def _lines(self, names: set[str]) -> Iterator[tuple[str, str]]:
        """An op has the line of the node that it stands for."""
        lines = lines_of(self._payload.content)
        for name in sorted(names):
            if (scope := name.partition("/")[0].partition("_")[0]).isdigit():
                original = self._graph_def.node[int(scope)].name.removeprefix("payload/")
                if original in lines:
                    yield name, lines[original]

"""A graph's nodes and a function's, which name their inputs differently, seen in one way."""

import graphlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import attrs

from fedplug_tensorflow.graph_edits import node_name, op_def

# The name of a node or an argument, and which of its outputs.
Source: TypeAlias = tuple[str, int]


@attrs.frozen
class Body:
    nodes: dict[str, Any]
    arguments: Sequence[str]
    results: Sequence[str]
    # The nodes that run though no result reads them.
    effects: Sequence[str] = ()

    @staticmethod
    def of(function: Any) -> "Body":
        """Returns the body of a FunctionDef."""
        return Body(
            {node.name: node for node in function.node_def},
            [arg.name for arg in function.signature.input_arg],
            [function.ret[arg.name] for arg in function.signature.output_arg],
            sorted(function.control_ret.values()),
        )

    def source(self, tensor: str) -> Source:
        match tensor.split(":"):
            case name, output, index:
                # Of the ops that are compiled, none has another output after a list of them.
                definition = op_def(self.nodes[name].op)
                outputs = [arg.name for arg in definition.output_arg] if definition else [output]
                return name, outputs.index(output) + int(index)
            case name, index:
                return name, int(index)
        return tensor, 0

    def inputs(self, node: Any) -> list[Source]:
        """Returns the inputs that a node's result depends on."""
        data = [self.source(tensor) for tensor in node.input if not tensor.startswith("^")]
        return data[:1] if node.op == "Assert" else data

    def origin(self, source: Source) -> Source:
        """Looks through identities."""
        while (node := self.nodes.get(source[0])) and node.op == "Identity":
            source = self.source(node.input[0])
        return source

    def in_order(self) -> Iterator[Any]:
        """Yields the nodes that have to run, each after those that it waits for."""
        waits: dict[str, list[str]] = {}
        pending = [*map(node_name, self.results), *self.effects]
        while pending:
            if (name := pending.pop()) not in waits and name not in self.arguments:
                node = self.nodes[name]
                controls = [node_name(tensor) for tensor in node.input if tensor.startswith("^")]
                waits[name] = [*(source for source, _ in self.inputs(node)), *controls]
                pending += waits[name]
        sorter = graphlib.TopologicalSorter(waits)
        sorter.prepare()
        loops: list[str] = []
        while sorter.is_active():
            ready = sorter.get_ready()
            # A loop comes after every check that can come first, since a failed one ends it.
            for name in ready or [loops.pop(0)]:
                if ready and name in waits and self.nodes[name].op.endswith("While"):
                    loops.append(name)
                    continue
                if name in waits:
                    yield self.nodes[name]
                sorter.done(name)

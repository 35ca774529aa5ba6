"""Finds where a graph reads the whole of a dataset, and what it does with each element.

`dataset.reduce` is one op. AutoGraph makes `for x in dataset` a scan and then a reduce, and
`for x in iter(dataset)` a loop that asks an iterator for elements.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import tensorflow as tf

from fedplug.extend import CannotStageError
from fedplug_tensorflow.graph_edits import argument_shape, input_positions
from fedplug_tensorflow.lifting.replaying import Cell, Replay

# Takes an element's tensors. It reads nothing else but its fold's cells, which it may assign.
Step: TypeAlias = Callable[[list[Any]], Any]


@attrs.frozen(eq=False)
class Source:
    """A sequence that the graph is given, and the ops, with their inputs, that map or scan it."""

    position: int
    stages: tuple[tuple[Any, list[Any]], ...] = ()


@attrs.define(eq=False)
class _Iterator:
    source: Source | None = None
    # What it gives when it is next asked. It may be asked only once in each turn of its loop.
    answer: "_Optional | None" = None


@attrs.frozen(eq=False)
class _Optional:
    element: list[Any] | None


class FoldingReplay(Replay):
    """Hands a fold to `on_fold(position, cells, step)`, which leaves the result in the cells."""

    def __init__(self, library: Any, on_fold: Callable[[int, list[Cell], Step], None]) -> None:
        super().__init__(library)
        self._on_fold = on_fold

    def apply(self, node: Any, inputs: list[Any]) -> list[Any]:
        match node.op, inputs:
            case "MapDataset" | "ParallelMapDatasetV2" | "ScanDataset", [Source() as source, *_]:
                return [Source(source.position, (*source.stages, (node, inputs)))]
            case "OptionsDataset" | "PrefetchDataset", [Source() as source, *_]:
                return [source]
            case "ReduceDataset", [Source() as source, *_]:
                cells: list[Cell] = []
                state, step = self._stage(node, inputs, cells)
                self._fold(source, cells, step)
                return [cell.value for cell in state]
            case "AnonymousIteratorV3", _:
                return [_Iterator()]
            case "MakeIterator", [Source() as source, _Iterator() as iterator]:
                iterator.source = source
                return []
            case "While", _ if any(isinstance(x, _Iterator) for x in inputs):
                return self._iterate(node, inputs)
            case "IteratorGetNextAsOptional", [_Iterator(answer=_Optional() as answer) as iterator]:
                iterator.answer = None
                return [answer]
            case "OptionalHasValue", [_Optional(element=element)]:
                return [tf.constant(element is not None)]
            case "OptionalGetValue", [_Optional(element=list(element))]:
                return element
        return super().apply(node, inputs)

    def _fold(self, source: Source, cells: list[Cell], last: Step) -> None:
        steps = [*(self._stage(*stage, cells)[1] for stage in source.stages), last]

        def step(element: list[Any]) -> None:
            for each in steps:
                element = each(element)

        self._on_fold(source.position, list(dict.fromkeys(cells)), step)

    def _stage(self, node: Any, inputs: list[Any], cells: list[Cell]) -> tuple[list[Cell], Step]:
        """A map is a scan with no state, and a reduce is one that gives no elements."""
        function, positions = self.callee(node, "f"), input_positions(node)
        starts = enumerate(inputs[i] for i in positions.get("initial_state", ()))
        state = [_state(function, *pair) for pair in starts]
        cells += state
        captured = [_captured(inputs[i], cells) for i in positions["other_arguments"]]

        def step(element: list[Any]) -> list[Any]:
            given = [*(cell.value for cell in state), *element, *(read() for read in captured)]
            results = self.call(function, given)
            for cell, result in zip(state, results, strict=False):
                cell.assign(result)
            return results[len(state) :]

        return state, step

    def _iterate(self, node: Any, inputs: list[Any]) -> list[Any]:
        """The loop is a fold if it takes one element in each turn, and ends just when they do."""
        [iterator] = (x for x in inputs if isinstance(x, _Iterator))
        if iterator.source is None:
            raise CannotStageError("an iterator has no dataset")
        body, cells = self.callee(node, "body"), list[Cell]()
        arguments = zip(body.signature.input_arg, body.signature.output_arg, strict=True)
        state = {
            index: _state(body, index, inputs[index])
            for index, (given, returned) in enumerate(arguments)
            if body.ret[returned.name] != given.name and tf.is_tensor(inputs[index])
        }
        cells += state.values()
        captured = {i: _captured(x, cells) for i, x in enumerate(inputs) if i not in state}

        def check(values: Sequence[Any], goes_on: bool) -> None:
            [test] = self.call(self.callee(node, "cond"), values)
            if iterator.answer or tf.get_static_value(test) != goes_on:
                raise CannotStageError("a loop may not end where its sequence does")

        def turn(element: list[Any] | None) -> list[Any]:
            iterator.answer = _Optional(element)
            given = [state[i].value if i in state else captured[i]() for i in range(len(inputs))]
            results = self.call(body, given)
            if any(results[i] is not given[i] for i in captured):
                raise CannotStageError("a loop swaps its variables")
            check(results, element is not None)
            for index, cell in state.items():
                cell.assign(results[index])
            return results

        check(inputs, True)
        self._fold(iterator.source, cells, turn)
        return turn(None)


def _state(function: Any, index: int, start: Any) -> Cell:
    """The function was traced with the shape that the state has in every turn."""
    cell = Cell(tf.TensorSpec(argument_shape(function, index), start.dtype))
    cell.assign(start)
    return cell


def _captured(value: Any, cells: list[Cell]) -> Callable[[], Any]:
    """Returns how a step reads a value from outside. A constant stays one, for XLA's sake."""
    if not tf.is_tensor(value):
        cells += [value] if isinstance(value, Cell) else []
        return lambda: value
    # TensorFlow works other values out in NumPy, which rounds in its own way and garbles strings.
    exact = value.op.type == "Const" or value.dtype.is_integer or value.dtype == tf.bool
    if exact and (constant := tf.get_static_value(value)) is not None:
        return lambda: tf.constant(constant, value.dtype)
    cells.append(cell := Cell(tf.TensorSpec(value.shape, value.dtype), value))
    return lambda: cell.value

"""Turns a GraphDef into terms. Calls are inlined, and so is a branch whose condition is known."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug.extend import CannotStageError
from fedplug_tensorflow.graph_edits import op_def

from . import algebra, draws, guards, lists, loops, ops, padding, terms, variables
from .algebra import term
from .bodies import Body
from .terms import Node, Term, constant

# `Minimum(rows, most)` under this name is the size of a batch, which is at least 1.
BOUNDED = "fedplug_batch_size"
# Inlining can multiply a graph's size. XLA would take minutes over this many ops.
_MOST_OPS = 50_000
_PASSING = frozenset("Identity IdentityN NoOp PreventGradient Snapshot StopGradient".split())


def check_ops(graph_def: Any) -> None:
    """Refuses at a glance what is known to be slow under XLA, or impossible."""
    for node in graph_def.node:
        if "Conv" in node.op or "Dataset" in node.op:
            raise CannotStageError(f"the op {node.op} is kept off XLA")


def read_graph(graph_def: Any, given: Mapping[str, Term], fetches: Sequence[str]) -> list[Term]:
    """Returns the fetched terms, and then whether all checks held."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    scope = _Scope(functions, iter(range(_MOST_OPS)), 0)
    body = Body({node.name: node for node in graph_def.node}, list(given), fetches)
    return [*map(padding.as_data, scope.run(body, list(given.values()))), scope.flag()]


@attrs.define
class _Scope:
    """The top of the graph, or the inside of a loop or a branch."""

    _functions: Mapping[str, Any]
    _budget: Any
    _depth: int
    _flags: list[Term] = attrs.Factory(list)

    def flag(self) -> Term:
        """Returns whether all checks have held so far.

        Each loop waits for it. So none runs on from a failed check, where TensorFlow would have
        raised, and none is moved out of a branch or a loop that may not run at all.
        """
        true = constant(True, tf.bool)
        flags = [flag for flag in dict.fromkeys(self._flags) if flag != true] or [true]
        return functools.reduce(functools.partial(term, "LogicalAnd"), flags)

    def _inner(self, *flags: Term) -> "_Scope":
        return _Scope(self._functions, self._budget, self._depth + 1, list(flags))

    def _body(self, function: Any) -> Body:
        return Body.of(self._functions[function.name])

    def run(self, body: Body, arguments: Sequence[Any]) -> list[Any]:
        values = {name: [value] for name, value in zip(body.arguments, arguments, strict=True)}
        for node in body.in_order():
            if next(self._budget, None) is None:
                raise CannotStageError(f"it has more than {_MOST_OPS:,} ops")
            inputs = [values[name][index] for name, index in body.inputs(node)]
            values[node.name] = self._outputs(node, inputs)
        return [values[name][index] for name, index in map(body.source, body.results)]

    def _outputs(self, node: Any, inputs: list[Any]) -> list[Any]:
        op, attr = node.op, node.attr
        match op:
            case _ if op in _PASSING:
                return inputs
            case "Const":
                return [terms.stored(attr["value"].tensor)]
            case "Assert":
                self._flags.append(padding.as_data(inputs[0]))
                return []
            case "Minimum" if node.name.rpartition("/")[2].startswith(BOUNDED):
                return [padding.size_of(inputs[0], inputs[1].value)]
            case "VarHandleOp":
                return [variables.Variable(self._depth)]
            case "ShapeN":
                return [algebra.shape_of(x, tf.as_dtype(attr["out_type"].type)) for x in inputs]
            case "PartitionedCall" | "StatefulPartitionedCall":
                return self.run(self._body(attr["f"].func), inputs)
            case "If" | "StatelessIf" if inputs[0].dtype == tf.bool and not inputs[0].shape:
                branches = [attr["else_branch"].func, attr["then_branch"].func]
                return self._branch(term("Cast", inputs[0], DstT=tf.int32), branches, inputs[1:])
            case "Case" | "StatelessCase":
                return self._branch(inputs[0], attr["branches"].list.func, inputs[1:])
            case "While" | "StatelessWhile":
                return self._loop(
                    self._body(attr["cond"].func), self._body(attr["body"].func), inputs
                )
        if not (op_def(op) and inputs):
            raise CannotStageError(f"the op {op} is kept off XLA")
        settings = ops.attributes(node)
        if isinstance(inputs[0], variables.Variable):
            return variables.apply(op, inputs, settings, self._depth, self._flags)
        if "TensorList" in op or not all(isinstance(value, Term) for value in inputs):
            return lists.apply(op, inputs, settings, self._flags)
        if op in draws.OPS:
            return draws.draw(op, inputs, settings, self._flags)
        outputs = algebra.apply(op, inputs, settings)
        if not outputs[0].is_constant:
            self._flags += guards.flags(op, inputs, settings)
        return outputs

    def _branch(self, index: Term, functions: Sequence[Any], inputs: list[Any]) -> list[Any]:
        bodies = list(map(self._body, functions))
        if index.is_constant:
            return self.run(bodies[index.value if 0 <= index.value < len(bodies) else -1], inputs)
        bit, branches = 2 << self._depth, []

        def entered(value: Term) -> Term:
            return value.made_by(Node("Identity", (value,), scopes=value.scopes | bit))

        inputs = [entered(x) if isinstance(x, Term) and not x.known else x for x in inputs]
        for body in bodies:
            inner = self._inner(entered(self.flag()))
            results = inner.run(body, inputs)
            if not all(isinstance(result, Term) for result in results):
                raise CannotStageError("a branch gives a list")
            branches.append([*map(padding.as_data, results), inner.flag()])
            for first, result in zip(branches[0], branches[-1], strict=True):
                loops.check_alike(first, result)
        read = padding.as_data(index), *loops.outer_terms([t for b in branches for t in b], bit)
        node = Node("Branches", read, {"branches": branches}, terms.scopes_of(read))
        *results, flag = (result.made_by(node, i) for i, result in enumerate(branches[0]))
        self._flags = [flag]
        return results

    def _loop(self, condition: Body, body: Body, starts: list[Any]) -> list[Any]:
        loop = loops.Loop(self._depth + 1, self.flag())
        inner = self._inner(loop.fine)
        origins = [body.origin(body.source(result)) for result in body.results]
        fixed = {
            name: start
            for name, start, origin in zip(body.arguments, starts, origins, strict=True)
            if origin == (name, 0)
        }
        strides, inside = {}, []
        for position, (name, start) in enumerate(zip(body.arguments, starts, strict=True)):
            if name in fixed:
                inside.append(start)
            elif stride := _stride(body, origins[position][0], name, start, fixed):
                strides[position] = stride
                inside.append(_counted(start, stride, loop.step))
            else:
                inside.append(loop.enter(start))
        tested = self._inner()
        [goes_on] = tested.run(condition, inside)
        if not tested.flag().is_constant or not tested.flag().value or goes_on.shape:
            raise CannotStageError("a loop's condition has checks of its own")
        loop.count_steps(goes_on)
        if loop.steps == 0:
            return starts
        results, flag = inner.run(body, inside), inner.flag()
        moving = [
            i for i, name in enumerate(body.arguments) if name not in fixed and i not in strides
        ]
        variables = [(starts[i], inside[i], results[i]) for i in moving]
        *finals, fine = loop.close(variables, goes_on, flag)
        self._flags = [fine]
        outputs = dict(zip(moving, finals, strict=True))
        end = loop.end if loop.steps is None else constant(loop.steps)
        outputs |= {i: _counted(starts[i], stride, end) for i, stride in strides.items()}
        return [outputs.get(position, start) for position, start in enumerate(starts)]


def _stride(
    body: Body, result: str, argument: str, start: Any, fixed: Mapping[str, Any]
) -> Term | None:
    """Returns what each step adds to a loop's variable, if that is a counter."""
    node = body.nodes.get(result)
    if not (isinstance(start, Term) and start.is_constant and not start.shape and node):
        return None
    if node.op not in ("Add", "AddV2", "Sub") or start.dtype not in (tf.int32, tf.int64):
        return None
    (first, _), (second, _) = map(body.origin, body.inputs(node))
    stride = fixed.get(second)
    if (source := body.nodes.get(second)) and source.op == "Const":
        stride = terms.stored(source.attr["value"].tensor)
    if first != argument or not (stride and stride.is_constant) or stride.shape:
        return None
    return term("Neg", stride) if node.op == "Sub" else stride


def _counted(start: Term, stride: Term, step: Term) -> Term:
    return term("AddV2", start, term("Mul", term("Cast", step, DstT=start.dtype), stride))

"""Builds a loop. If its length is known, as in a recurrent layer, work is moved out of it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import tensorflow as tf

from fedplug.extend import CannotStageError

from . import algebra, lists, ops, padding, terms
from .algebra import term
from .lists import Items, Tape
from .terms import Node, Term, constant

_MOST_COUNTED_STEPS = 1 << 12
# How many entries may be kept, which TensorFlow would not keep, to save time on a sum.
_MOST_KEPT = 1 << 24
# Gives what a loop leaves in one of its variables, once the loop has been closed.
_Final = Callable[[], Any]


def _bind(argument: Term, value: Term) -> None:
    """Settles what an argument stands for, after the terms that read it have been made."""
    argument.node.op, argument.node.inputs = "Identity", (value,)


def check_alike(first: Term, second: Term) -> None:
    """Raises unless one term can take the place of the other."""
    a, b = first.made_by(first.node), second.made_by(first.node)
    if a != b and (b.run or a != attrs.evolve(b, run=a.run)):
        raise CannotStageError("a tensor's shape changes in a loop, or differs between branches")


class Loop:
    """A loop in the making: `enter` each variable, trace the condition and body, and `close`."""

    def __init__(self, depth: int, fine_before: Term) -> None:
        self._bit = 1 << depth
        self._node = Node("Loop")
        self._carried: list[tuple[Term, Term, Term]] = []
        self._records: dict[Term, Callable[[], Term]] = {}
        # Without a cache, a value that is read twice at each of n levels is made 2**n times.
        self._recalled = functools.cache(lambda value: functools.cache(self._recall(value)))
        self.step = terms.argument(tf.int32, (), self._bit)
        self.steps: int | None = None
        # Whether all checks have held, before the loop and before this step.
        self._fine_before, self.fine = fine_before, terms.argument(tf.bool, (), self._bit)
        # The step after the last. It is there once the loop is closed.
        self.end = self.step.made_by(self._node)
        self._carried.append((constant(0), self.step, term("AddV2", self.step, constant(1))))

    def count_steps(self, condition: Term) -> None:
        """Notes how often the loop runs, if only its counters decide."""
        table = self._tabulated(condition, _MOST_COUNTED_STEPS)
        if table is not None and not table.all():
            self.steps = int(table.argmin())

    def never_repeats(self, index: Term) -> bool:
        """Tells whether a scalar is sure to have a new value at each step."""
        table = self._tabulated(index, self.steps) if self.steps else None
        return table is not None and len(np.unique(table)) == self.steps

    def _tabulated(self, value: Term, steps: int) -> Any:
        """Returns a scalar's value at each step, or None if it depends on anything else."""
        tables = {self.step.node: np.arange(steps, dtype=np.int32)}
        for node in terms.ancestors([value], tables.__contains__):
            if node.op == "Known" and not node.settings["form"].shape:
                tables[node] = node.settings["form"].value
            elif node.op in ops.ELEMENTWISE:
                inputs = [tables[source.node] for source in node.inputs]
                [tables[node]] = terms.evaluate(node.op, inputs, node.settings)
            else:
                return None
        return np.broadcast_to(tables[value.node], steps)

    def _argument(self, like: Term) -> Term:
        run = like.run or (padding.length(like) if like.is_padded else None)
        return attrs.evolve(like.made_by(Node("Argument", scopes=self._bit)), run=run)

    def enter(self, value: Any) -> Any:
        """Returns what the body sees of a variable that starts as `value`."""
        match value:
            case Term():
                return self._argument(value)
            case Items():
                return Items(value.size, value.declared, _CarriedList(self, value))
            case Tape(item=None, top=None, pushed=None):
                return value
            case Tape(item=item, size=size) if item:
                position = term("Sub", constant(size - 1), self.step)
                return attrs.evolve(value, item=None, top=lambda: item(position))
        raise CannotStageError("a loop carries a list or a variable in a way that is kept off XLA")

    def leave(self, start: Any, inside: Any, result: Any) -> _Final:
        """Takes a variable's value at the end of a step."""
        match inside, result:
            case Term(), Term():
                return self._carry(padding.as_data(start), inside, padding.as_data(result))
            case Items(contents=_CarriedList() as carried), Items() if result.size == start.size:
                array = carried.leave(result)
                return lambda: Items(start.size, start.declared, lists.Array(array()))
            case Tape(top=None), Tape(pushed=Term() as item) if self.steps is not None:
                return functools.partial(Tape, size=self.steps, item=self._recalled(item))
            case Tape(top=top), None if top and self.steps == start.size:
                return lambda: None
        raise CannotStageError("a loop of unknown length has a gradient, or changes a list's size")

    def _carry(self, start: Term, inside: Term, result: Term) -> Callable[[], Term]:
        check_alike(inside, start)
        check_alike(inside, result)
        if algebra.is_turned(result):
            held = self._argument(algebra.turn(result))
            _bind(inside, algebra.turn(held))
            final = self._carry(algebra.turn(start), held, algebra.turn(result))
            return lambda: algebra.turn(final())
        self._carried.append((start, inside, result))
        return functools.partial(inside.made_by, self._node, len(self._carried) - 1)

    def _recorded(self, value: Term) -> Callable[[], Term]:
        """Returns the stack of a term's values at every step."""
        if value not in self._records:
            assert self.steps is not None
            start = lists.zeros(self.steps, value)
            inside = self._argument(start)
            result = lists.with_row(inside, self.step, value)
            self._records[value] = self._carry(start, inside, result)
        return self._records[value]

    def _recall(self, value: Term) -> Callable[[Term], Term]:
        """Returns a function from a step to the value then. What is cheap to redo is not stored."""
        if not value.scopes & self._bit:
            return lambda step: value
        if value == self.step:
            return lambda step: step
        node = value.node
        if (node.op in ops.ELEMENTWISE and not value.shape) or node.op == "GatherV2":
            sources = terms.ancestors([value], lambda n: not n.scopes & self._bit)
            if all(n.inputs or n is self.step.node for n in sources):
                inputs = list(map(self._recalled, node.inputs))
                return lambda step: term(node.op, *(x(step) for x in inputs), **node.settings)
        stack = self._recorded(value)
        return lambda step: lists.row(stack(), step)

    def _summed_afterwards(
        self, start: Term, inside: Term, result: Term, others: Sequence[Term]
    ) -> _Final | None:
        """Turns a running sum of products, such as a weight's gradient, into one product."""
        parts = _addends(result)
        if not self.steps or parts.count(inside) != 1:
            return None
        parts.remove(inside)
        factors = [_factors(part) for part in parts]
        if not all(factors) or any(part.shape != inside.shape or part.batch for part in parts):
            return None
        if self.steps * sum(math.prod(x.shape) for pair in factors for x in pair) > _MOST_KEPT:
            return None
        if inside.node in terms.ancestors([*parts, *others], lambda n: not n.scopes & self._bit):
            return None
        stacks = [list(map(self._recorded, pair)) for pair in factors]

        def total() -> Term:
            pairs = ([algebra.flattened(stack()) for stack in pair] for pair in stacks)
            products = (term("MatMul", *p, transpose_a=True, transpose_b=False) for p in pairs)
            return term("AddN", start, *products)

        return total

    def close(
        self, variables: Sequence[tuple[Any, Any, Any]], condition: Term, flag: Term
    ) -> list[Any]:
        """Takes each variable's value before the loop, within it, and after a step.

        Returns their values after the loop, and then that of `flag`, which is `fine` after a step.
        """
        finals = []
        for position, (start, inside, result) in enumerate(variables):
            summed = None
            if isinstance(result, Term):
                rest = [*variables[:position], *variables[position + 1 :]]
                others = [flag, *(t for _, _, other in rest for t in _terms_in(other))]
                summed = self._summed_afterwards(start, inside, result, others)
            finals.append(summed or self.leave(start, inside, result))
        all_fine = self._carry(self._fine_before, self.fine, flag)
        if self.steps is None:
            # A failed check would have raised. Going on with what it let through may never end.
            condition = term("LogicalAnd", condition, self.fine)
        else:
            condition = term("Less", self.step, constant(self.steps))
        starts, arguments, results = zip(*self._carried, strict=True)
        self._node.inputs = (*starts, *outer_terms([condition, *results], self._bit))
        self._node.settings = {"arguments": arguments, "condition": condition, "results": results}
        self._node.scopes = terms.scopes_of(self._node.inputs)
        return [final() for final in (*finals, all_fine)]


def outer_terms(roots: Sequence[Term], bit: int) -> list[Term]:
    """Returns the terms from outside a loop or a branch that its `roots` read."""

    def is_outside(node: Node) -> bool:
        # Repeated values cost nothing where they are used, and a pass over memory elsewhere.
        return not node.scopes & bit and node.op not in ("Known", "BroadcastTo", "Fill", "Tile")

    inner = terms.ancestors(roots, is_outside)
    read = [*roots, *(source for node in inner for source in node.inputs)]
    return list(dict.fromkeys(source for source in read if is_outside(source.node)))


def _terms_in(value: Any) -> list[Term]:
    match value:
        case Items(contents=contents, writes=writes):
            whole = [contents.whole] if isinstance(contents, lists.Array) else []
            return [*whole, *(part for write in writes for part in write)]
        case Tape(pushed=Term() as item) | (Term() as item):
            return [item]
    return []


def _addends(value: Term, depth: int = 4) -> list[Term]:
    if algebra.is_turned(value) and algebra.turn(value).node.op == "AddV2":
        return list(map(algebra.turn, _addends(algebra.turn(value), depth)))
    if value.node.op != "AddV2" or not depth:
        return [value]
    return [part for source in value.node.inputs for part in _addends(source, depth - 1)]


def _factors(product: Term) -> Sequence[Term]:
    """Returns `a` and `b` if the term is the transpose of `a` times `b`."""
    if algebra.is_turned(product):
        return _factors(algebra.turn(product))[::-1]
    wanted = {"transpose_a": True, "transpose_b": False}
    return (
        product.node.inputs
        if (product.node.op, product.node.settings) == ("MatMul", wanted)
        else ()
    )


class _CarriedList:
    """The contents of a list at the start of a step."""

    def __init__(self, loop: Loop, start: Items) -> None:
        self._loop, self._start = loop, start
        # The array before the loop, that which is written, and that which is read.
        self._arrays: tuple[Term, Term, Term] | None = None
        self._read_at: set[Term] = set()

    def _made(self, like: Callable[[], Term]) -> tuple[Term, Term, Term]:
        if not self._arrays:
            start = self._start.array(like)
            self._arrays = start, self._loop.enter(start), self._loop.enter(start)
        return self._arrays

    def item(self, index: Term, like: Callable[[], Term]) -> Term:
        self._read_at.add(index)
        return lists.row(self._made(like)[2], index)

    def array(self, like: Callable[[], Term]) -> Term:
        return self._made(like)[1]

    def leave(self, result: Items) -> Callable[[], Term]:
        updated = result.array(lists.unknown_item)
        start, written, read = self._made(lambda: lists.row(updated, constant(0)))
        # Reading what is being written in place would have XLA copy it all at each step.
        places = self._read_at | {index for index, _ in result.writes}
        untouched = (
            result.contents is self and len(places) == 1 and self._loop.never_repeats(*places)
        )
        _bind(read, start if untouched else written)
        final: Callable[[], Term] = self._loop.leave(start, written, updated)
        return final

"""Lays a function's body out as a flat list, so that no call of it walks a tree or a scope.

Values are numbered: first the inputs, then the result of each instruction in turn.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fedplug import ir
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import FunctionType


class Instruction(NamedTuple):
    """Works out a node that is neither a reference nor a block."""

    # The node's class, which is `Lambda` also for an intrinsic or a payload that is a function.
    kind: type[ir.Node]
    node: Any
    # The values of its children or, for a lambda, of its free variables in their own order.
    operands: tuple[int, ...]
    # The values that nothing reads after it, which may include its own.
    finished: tuple[int, ...]


class Routine(NamedTuple):
    """Its inputs are the values of the `captured` names, and then the argument."""

    captured: tuple[str, ...]
    instructions: Sequence[Instruction]
    result: int


def routine_of(body: ir.Node, parameter: str | None = None) -> Routine:
    """Returns the routine that works out `body`. It is laid out only once."""
    # By identity, since equal nodes may differ in the names that their errors give.
    return _routine_of(id(body), body, parameter)


@functools.lru_cache(maxsize=1024)
def _routine_of(identity: int, body: ir.Node, parameter: str | None) -> Routine:
    captured = tuple(body.free_variables - {parameter})
    inputs = (*captured, parameter)
    laid: list[tuple[ir.Node, tuple[int, ...]]] = []
    selected: dict[tuple[int, int], int] = {}

    def lay_out(node: ir.Node, scope: Mapping[str | None, int]) -> Steps[int]:
        operands = []
        match node:
            case ir.Reference():
                return scope[node.name]
            case ir.Block():
                inner: dict[str | None, int] = {name: scope[name] for name in node.free_variables}
                for name, child in node.locals:
                    inner[name] = yield lay_out(child, inner)
                result: int = yield lay_out(node.result, inner)
                return result
            case ir.Lambda():
                operands = [scope[name] for name in node.free_variables]
            case _:
                for child in node.children:
                    operands.append((yield lay_out(child, scope)))
        number = len(inputs) + len(laid)
        if isinstance(node, ir.Selection):
            if (place := (operands[0], node.index)) in selected:
                return selected[place]
            selected[place] = number
        laid.append((node, tuple(operands)))
        return number

    result = trampoline(lay_out(body, {name: i for i, name in enumerate(inputs)}))
    needed, backwards = {result}, []
    for number, (node, operands) in reversed(list(enumerate(laid, len(inputs)))):
        is_code = isinstance(node, ir.Intrinsic | ir.Compiled)
        kind = (
            ir.Lambda if is_code and isinstance(node.type_signature, FunctionType) else type(node)
        )
        backwards.append(Instruction(kind, node, operands, tuple({*operands, number} - needed)))
        needed.update(operands)
    return Routine(captured, backwards[::-1], result)

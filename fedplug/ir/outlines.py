"""What a program comes to once its functions, and those within its payloads, are inlined."""

import graphlib
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import attrs

from fedplug.ir.inlining import inline_within
from fedplug.ir.limits import MOST_BYTES, MOST_DEPTH, Budget, Sizes, total
from fedplug.ir.nodes import Node, Reference
from fedplug.ir.scopes import check_references
from fedplug.ir.traversal import depth, walk
from fedplug.types import FunctionType, contains

# About what a file spends on one op of a payload.
_OP_BYTES = 64


@attrs.define
class Routine:
    """One function within a payload, as far as the limits need to know it."""

    ops: int = 0
    # What its constants take in memory, where a value that is repeated counts each time.
    constant_bytes: int = 0
    # The names that it calls, once for each call. Those of no routine are ignored.
    calls: list[str] = attrs.Factory(list)


Outline: TypeAlias = Mapping[str, Routine]


class _Cost(NamedTuple):
    ops: int = 0
    constant_bytes: int = 0
    depth: int = 0


def check_growth(root: Node, outlines: Mapping[Node, Outline]) -> None:
    """Raises ValueError if a program, whose payloads have these outlines, grows past the limits."""
    costs, sizes = {payload: _cost(outline) for payload, outline in outlines.items()}, Sizes()

    def inlined(node: Node) -> int:
        return max(sizes.of_node(node), costs.get(node, _Cost()).ops * _OP_BYTES)

    budget, flat = Budget(root, sizes.of_node, inlined), root
    # Only through a name can a function be used more often than it is written.
    named = {node.type_signature for node in walk(root) if isinstance(node, Reference)}
    if any(contains(spec, FunctionType) for spec in named):
        check_references(root)
        flat = inline_within(root, budget)
        if depth(flat) > MOST_DEPTH:
            raise ValueError(
                f"The program's functions are nested too deeply: the limit is {MOST_DEPTH} nodes."
            )
    else:
        for node in walk(root):
            budget.spend(node)
    if (size := total(flat, lambda node: costs.get(node, _Cost()).constant_bytes)) > MOST_BYTES:
        raise ValueError(
            f"The constants in the program's payloads take {size:,} bytes, and the limit is 2 GiB."
        )


def _cost(outline: Outline) -> _Cost:
    """Adds up the routines that no other calls, each with all that it calls."""
    callees = {name: [c for c in each.calls if c in outline] for name, each in outline.items()}
    try:
        order = list(graphlib.TopologicalSorter(callees).static_order())
    except graphlib.CycleError as error:
        raise ValueError(f"A payload's function {error.args[1][0]!r} calls itself.") from None
    costs: dict[str, _Cost] = {}
    for name in order:
        own = _Cost(outline[name].ops, outline[name].constant_bytes)
        costs[name] = _sum([own, *(costs[callee] for callee in callees[name])])
        if costs[name].depth > MOST_DEPTH:
            raise ValueError(
                f"A payload's functions are nested too deeply: the limit is {MOST_DEPTH} calls."
            )
    called = {callee for names in callees.values() for callee in names}
    return _sum([_Cost(), *(cost for name, cost in costs.items() if name not in called)])


def _sum(costs: list[_Cost]) -> _Cost:
    ops, constant_bytes, depths = zip(*costs, strict=True)
    return _Cost(sum(ops), sum(constant_bytes), max(depths) + 1)

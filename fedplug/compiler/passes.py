"""Puts passes in order, and runs them."""

import graphlib
import heapq
import inspect
from collections.abc import Iterable, Sequence
from typing import Any, overload

from fedplug import ir
from fedplug.registry import Registry, registry
from fedplug.registry.records import PHASES, CompilerPass
from fedplug.support.naming import suggest
from fedplug.tracing import Computation
from fedplug.types import FunctionType


def pipeline(plugins: Registry, edits: Iterable[str]) -> tuple[CompilerPass, ...]:
    """Returns the strategy's passes, after "+name" and "-name" edits, in the order they run."""
    names = {name for each in plugins.lineage for name in plugins.strategies[each].passes}
    for edit in edits:
        if edit[:1] not in ("+", "-"):
            raise ValueError(
                f'In `passes`, write "+{edit}" to add a pass or "-{edit}" to remove it.'
            )
        # A default pass can be removed even if its plugin is not there.
        name = edit[1:] if edit[1:] in names else plugins.passes[edit[1:]].name
        names = names | {name} if edit[0] == "+" else names - {name}
    for name in sorted(names.difference(plugins.passes)):
        owner = plugins.strategies.owner(plugins.strategy)
        raise ValueError(
            f"The strategy {plugins.strategy!r} of {owner} runs a pass that is missing. "
            + plugins.passes.why_missing(name)
        )
    return _ordered([plugins.passes[name] for name in sorted(names)], plugins)


def _ordered(passes: Sequence[CompilerPass], plugins: Registry) -> tuple[CompilerPass, ...]:
    """Sorts by phase, then by `before` and `after`, then by name."""
    by_name = {record.name: record for record in passes}
    sorter = graphlib.TopologicalSorter[str]()
    for record in passes:
        earlier = [
            other.name
            for other in passes
            if PHASES.index(other.phase) < PHASES.index(record.phase)
            or record.means(record.after, other)
            or other.means(other.before, record)
        ]
        sorter.add(record.name, *earlier)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = " before ".join(f"{name} of {plugins.passes.owner(name)}" for name in error.args[1])
        phases = sorted({by_name[name].phase for name in error.args[1]}, key=PHASES.index)
        hint = f" The phase {' runs before '.join(phases)}: set `phase=`." * (len(phases) > 1)
        raise ValueError(f"These passes cannot be put in order: {cycle}.{hint}") from None
    ready: list[str] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, name)
        order.append(by_name[heapq.heappop(ready)])
        sorter.done(order[-1].name)
    return tuple(order)


@overload
def run_passes(program: ir.Node, *names: str, **options: Any) -> ir.Node: ...
@overload
def run_passes(program: Computation, *names: str, **options: Any) -> Any: ...
def run_passes(program: ir.Node | Computation, *names: str, **options: Any) -> Any:
    """Runs the named passes, in the order given, on a node or a computation.

    Each option goes to the passes that have a parameter of its name. If nothing changes, the very
    same object is returned.
    """
    node = program.ir if isinstance(program, Computation) else program
    if not isinstance(node, ir.Node):
        raise TypeError(f"Passes run on a node or a computation, not {type(program).__name__}.")
    if not all(isinstance(name, str) for name in names):
        raise TypeError('Give each pass by its name: run_passes(program, "first", "second").')
    plugins = registry()
    records = [plugins.passes[name] for name in names]
    accepted = [list(inspect.signature(record.load()).parameters)[1:] for record in records]
    known = {name for parameters in accepted for name in parameters}
    for name in options.keys() - known:
        raise TypeError(f"None of these passes has the option {name!r}.{suggest(name, known)}")
    result = node
    for record, parameters in zip(records, accepted, strict=True):
        chosen = {name: options[name] for name in parameters if name in options}
        result = _run_pass(record, result, chosen, plugins)
    if result is node:
        return program
    if isinstance(program, ir.Node) or not isinstance(result.type_signature, FunctionType):
        return result
    retyped = any(record.changes_type for record in records)
    return Computation(result).with_type(
        result.type_signature if retyped else program.type_signature
    )


def _run_pass(
    record: CompilerPass, node: ir.Node, options: dict[str, Any], plugins: Registry
) -> ir.Node:
    what = f"the pass {record.name!r} of {plugins.passes.owner(record.name)}"
    try:
        result = record.load()(node, **options)
    except Exception as error:
        error.add_note(f"Raised by {what}.")
        raise
    if not isinstance(result, ir.Node):
        raise TypeError(f"Expected {what} to return a node, but got {type(result).__name__}.")
    if not record.changes_type:
        node.type_signature.check_assignable_from(result.type_signature, f"the result of {what}")
    if unbound := result.free_variables - node.free_variables:
        raise ValueError(f"After {what}, nothing binds {', '.join(sorted(unbound))}.")
    return result

"""A program as a flat list of steps, each placed by its types."""

from collections.abc import Iterator

from fedplug.ir.building import as_block, selection_root
from fedplug.ir.inlining import inline
from fedplug.ir.layout import payload_label
from fedplug.ir.nodes import Call, Compiled, Lambda, Node, Reference
from fedplug.ir.printing import compact
from fedplug.ir.traversal import walk
from fedplug.types import FederatedType, FunctionType, PlacementLiteral, Type, leaves

_MOST_PAYLOADS_NAMED = 4


class Flow:
    """What one call of a function does: its steps by name and in order, and its result."""

    def __init__(self, function: Node) -> None:
        spec = function.type_signature
        assert isinstance(spec, FunctionType)
        if not isinstance(function, Lambda):
            argument = spec.parameter and Reference("arg", spec.parameter)
            function = Lambda("arg", spec.parameter, Call(function, argument))
        flat = inline(function)
        assert isinstance(flat, Lambda)
        body = as_block(flat.result)
        self.parameter = flat.parameter_name
        self.steps = dict(body.locals)
        self.result = body.result


def placed_at(spec: Type, placement: PlacementLiteral) -> list[FederatedType]:
    """Returns the parts of a type that are at one placement."""
    placed = (leaf for leaf in leaves(spec) if isinstance(leaf, FederatedType))
    return [leaf for leaf in placed if leaf.placement is placement]


def reads(step: Node) -> Iterator[tuple[str, Node]]:
    """Yields once each outer name that a step reads, with the selection from it that is read."""
    pending, seen = [step], set()
    while pending:
        part = pending.pop()
        if part in seen or part.free_variables.isdisjoint(step.free_variables):
            continue
        seen.add(part)
        if isinstance(root := selection_root(part), Reference):
            yield root.name, part
        else:
            pending += reversed(root.children)


def summary(step: Node) -> str:
    """Returns what a step calls, and the payloads that it hands to that."""
    given = (part for operand in step.children[1:] for part in walk(operand))
    payloads = dict.fromkeys(part for part in given if isinstance(part, Compiled))
    names = [payload_label(payload) for payload in list(payloads)[:_MOST_PAYLOADS_NAMED]]
    if len(payloads) > len(names):
        names.append(f"{len(payloads) - len(names)} more")
    return f"{operation(step)} of {', '.join(names)}" if names else operation(step)


def operation(step: Node) -> str:
    """Returns the name of what a step calls."""
    called = step.function if isinstance(step, Call) else step
    if isinstance(called, Lambda):
        return "a function"
    return payload_label(called) if isinstance(called, Compiled) else compact(called)

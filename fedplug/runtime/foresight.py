"""The values in a program that are known before it runs."""

import itertools
from typing import Any

from fedplug import ir, values
from fedplug.compiler import Effects
from fedplug.executors import LocalExecutor
from fedplug.ir.flow import Flow
from fedplug.registry.protocols import Effect
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import FederatedType, FunctionType, TensorType, Type, contains
from fedplug.types.shapes import num_elements_in_shape

# Explaining a program must not take the memory that running it would.
_MOST_COMPUTED = 2**16


def unknown(spec: Type) -> Any:
    """Returns a represented value with None for each leaf."""
    return values.unflatten(itertools.repeat(None), spec)


def _is_large(spec: Type) -> bool:
    if not isinstance(spec, TensorType):
        return False
    count = num_elements_in_shape(spec.shape)
    return count is None or count > _MOST_COMPUTED


class Foresight:
    """Gives a node's represented value, with None for each leaf that only running would give.

    It evaluates pure, unplaced intrinsics, such as the zero of a sum, and never a payload.
    """

    def __init__(self, flow: Flow, argument: Any) -> None:
        self._steps = flow.steps
        self._values = {flow.parameter: argument}
        self._executor = LocalExecutor()
        self._effects = Effects()

    def __call__(self, node: ir.Node) -> Any:
        return trampoline(self._value(node))

    def _named(self, name: str) -> Steps[Any]:
        if name not in self._values:
            self._values[name] = yield self._value(self._steps[name])
        return self._values[name]

    def _value(self, node: ir.Node) -> Steps[Any]:
        match node:
            case ir.Reference():
                return (yield self._named(node.name))
            case ir.Selection():
                return (yield self._value(node.source))[node.index]
            case ir.Struct():
                elements = []
                for child in node.children:
                    elements.append((yield self._value(child)))
                return tuple(elements)
        is_function = isinstance(node.type_signature, FunctionType) and not ir.is_work(node)
        if not (is_function or self._is_harmless(node)):
            return unknown(node.type_signature)
        captured = {}
        for name in node.free_variables:
            captured[name] = yield self._named(name)
        if is_function:
            return self._executor.closure(node, captured)
        for name, spec in ir.check_references(node).items():
            if any(leaf is None for leaf in values.flatten(captured[name], spec)):
                return unknown(node.type_signature)
        return self._executor.closure(ir.Lambda(None, None, node), captured)()

    def _is_harmless(self, node: ir.Node) -> bool:
        return self._effects.of_evaluating(node) is Effect.NONE and not any(
            isinstance(part, ir.Compiled | ir.Data)
            or contains(part.type_signature, FederatedType)
            or (isinstance(part, ir.Call) and contains(part.type_signature, _is_large))
            or (isinstance(part, ir.Reference) and contains(part.type_signature, FunctionType))
            for part in ir.walk(node)
        )

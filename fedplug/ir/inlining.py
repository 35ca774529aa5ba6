"""Inlining: evaluates all that is only structure, and leaves a flat list of calls."""

from collections.abc import Mapping
from typing import TypeAlias

import attrs

from fedplug.ir.building import is_work, let, selection_root, selects_from_placed
from fedplug.ir.limits import Budget
from fedplug.ir.nodes import Block, Call, Lambda, Node, Reference, Selection, Struct, require_node
from fedplug.ir.scopes import NameSupply
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import StructType, Type


@attrs.frozen(eq=False)
class _Function:
    node: Lambda
    scope: Mapping[str, "_Known"]


@attrs.frozen(eq=False)
class _Tuple:
    elements: tuple["_Known", ...]
    node: Struct


# What is known of a value before the program runs. A node here never holds a call.
_Known: TypeAlias = Node | _Function | _Tuple
_Locals: TypeAlias = list[tuple[str, Node]]


def inline(node: Node) -> Node:
    """Returns `node` with no called lambda and no nested block, and with unique names.

    Each lambda's body becomes one block that binds its calls. Every call still runs as often as it
    did, and in the same order, so this is safe whatever their effects. The type is kept.
    A program that would grow past the limits is a ValueError.
    """
    return inline_within(node, Budget(require_node(node, "the tree")))


def inline_within(node: Node, budget: Budget) -> Node:
    """Like `inline`, with each node that it visits or makes charged to `budget`."""
    result = trampoline(_Inliner(node, budget).body(node, {}))
    return node if result == node else result


class _Inliner:
    def __init__(self, root: Node, budget: Budget) -> None:
        self._spend = budget.spend
        self._names = NameSupply(root.free_variables)
        # For each new name, the locals of the body that binds it.
        self._homes: dict[str | None, _Locals] = {}
        self._hoisted: dict[Node, Node] = {}

    def body(
        self, node: Node, scope: dict[str, _Known], parameter: str | None = None
    ) -> Steps[Node]:
        calls: _Locals = []
        self._homes[parameter] = calls
        value = yield self._evaluate(node, scope, calls, None)
        result: Node = yield self._node(value, node.type_signature, calls)
        return let(calls, result)

    def _evaluate(
        self, node: Node, scope: dict[str, _Known], calls: _Locals, name: str | None
    ) -> Steps[_Known]:
        """Returns what `node` is, after adding the calls it makes. The last may take `name`."""
        self._spend(node)
        value: _Known = node
        match node:
            case Reference():
                value = scope.get(node.name, node)
            case Lambda():
                value = _Function(node, _visible(node, scope))
            case Struct():
                elements = []
                for child in node.children:
                    elements.append((yield self._evaluate(child, scope, calls, None)))
                value = _Tuple(tuple(elements), node)
            case Selection():
                source = yield self._evaluate(node.source, scope, calls, None)
                known = isinstance(source, _Tuple)
                value = source.elements[node.index] if known else node.with_children([source])
            case Block():
                scope = _visible(node, scope)
                for local, child in node.locals:
                    scope[local] = yield self._evaluate(child, scope, calls, local)
                value = yield self._evaluate(node.result, scope, calls, name)
            case Call():
                value = yield self._call(node, scope, calls, name)
            case _ if is_work(node):
                value = self._bind(node, calls, name)
        return value

    def _call(
        self, node: Call, scope: dict[str, _Known], calls: _Locals, name: str | None
    ) -> Steps[_Known]:
        function = yield self._evaluate(node.function, scope, calls, None)
        argument = node.argument and (yield self._evaluate(node.argument, scope, calls, None))
        if isinstance(function, _Function):
            inner = dict(function.scope)
            if function.node.parameter_name and argument:
                inner[function.node.parameter_name] = argument
            result: _Known = yield self._evaluate(function.node.result, inner, calls, name)
            return result
        children = []
        for known in (function,) if argument is None else (function, argument):
            children.append((yield self._node(known, None, calls)))
        return self._bind(node.with_children(children), calls, name)

    def _bind(self, node: Node, calls: _Locals, name: str | None) -> Reference:
        name = self._names.fresh(name)
        calls.append((name, node))
        self._homes[name] = calls
        return Reference(name, node.type_signature)

    def _hoist(self, node: Node, calls: _Locals) -> Node:
        """Selects from an outer body's placed struct in that body, so that less is captured."""
        root = selection_root(node)
        home = self._homes.get(root.name, calls) if isinstance(root, Reference) else calls
        if home is calls or not selects_from_placed(node):
            return node
        if node not in self._hoisted:
            self._hoisted[node] = self._bind(node, home, None)
        return self._hoisted[node]

    def _node(self, value: _Known, spec: Type | None, calls: _Locals) -> Steps[Node]:
        """Returns the node for `value`; of exactly the type `spec`, if one is given."""
        self._spend(value if isinstance(value, Node) else value.node)
        if isinstance(value, _Tuple):
            struct = spec if isinstance(spec, StructType) else value.node.type_signature
            elements = []
            for element, element_type in zip(value.elements, struct, strict=True):
                elements.append((yield self._node(element, spec and element_type, calls)))
            if struct is value.node.type_signature:
                return value.node.with_children(elements)
            return Struct(zip(struct.names, elements, strict=True), struct.python_container)
        if isinstance(value, _Function):
            function, scope = value.node, dict(value.scope)
            parameter = function.parameter_name and self._names.fresh(function.parameter_name)
            if function.parameter_name and parameter:
                scope[function.parameter_name] = Reference(parameter, function.parameter_type)
            result = yield self.body(function.result, scope, parameter)
            value = Lambda(parameter, function.parameter_type, result)
        elif isinstance(value, Selection):
            value = self._hoist(value, calls)
        if spec is None or spec == value.type_signature:
            return value
        # An argument may be narrower than its parameter; only a reference can state a wider type.
        reference = value if isinstance(value, Reference) else self._bind(value, calls, None)
        return Reference(reference.name, spec)


def _visible(node: Node, scope: Mapping[str, _Known]) -> dict[str, _Known]:
    return {name: scope[name] for name in node.free_variables if name in scope}

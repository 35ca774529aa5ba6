"""What running a piece of a program may do besides giving its result."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from fedplug import ir
from fedplug.compiler.lowering import lower
from fedplug.registry import registry
from fedplug.registry.protocols import Effect
from fedplug.registry.records import Lowering
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import FunctionType, contains


class _Reach(NamedTuple):
    """An effect, to which those of the functions behind some free names are still to be added.

    Leaving the names open makes it true of a node in any scope, so each node is visited once.
    """

    effect: Effect = Effect.NONE
    names: frozenset[str] = frozenset()

    def __or__(self, other: "_Reach") -> "_Reach":
        if other == _NOTHING:
            return self
        return _Reach(max(self.effect, other.effect), self.names | other.names)

    def given(self, functions: Mapping[str | None, "_Reach"]) -> "_Reach":
        closed = [name for name in self.names if name in functions]
        reach = _Reach(self.effect, self.names.difference(closed))
        for name in closed:
            reach |= functions[name]
        return reach


_NOTHING = _Reach()


class _Summary(NamedTuple):
    evaluating: _Reach
    calling: _Reach
    # For a block, what evaluating each local does.
    locals: tuple[_Reach, ...] = ()


class Effects:
    """Works out effects, erring towards the greater. It remembers each node that it has seen.

    Calling a free name may do anything, unless a `scope` from `ir.transform_scoped` binds it to a
    local. What a function does with its own parameter counts where it is given its argument.
    """

    def __init__(self) -> None:
        self._plugins = registry()
        self._summaries: dict[Hashable, tuple[ir.Node, _Summary]] = {}
        self._bound: dict[ir.Binding, Effect] = {}

    def of_evaluating(self, node: ir.Node, scope: ir.Bindings | None = None) -> Effect:
        """Returns the effect of working out the value of `node`."""
        return self._within(trampoline(self._visit(node)).evaluating, scope)

    def of_calling(self, node: ir.Node, scope: ir.Bindings | None = None) -> Effect:
        """Returns the effect of calling any function in the value of `node`."""
        return self._within(trampoline(self._visit(node)).calling, scope)

    def of_locals(self, block: ir.Block, scope: ir.Bindings | None = None) -> list[Effect]:
        """Returns the effect of evaluating each local, in the light of those before it."""
        return [self._within(reach, scope) for reach in trampoline(self._visit(block)).locals]

    def _within(self, reach: _Reach, scope: ir.Bindings | None) -> Effect:
        if not reach.names:
            return reach.effect
        return trampoline(self._closed(reach, scope.get)) if scope else Effect.UNKNOWN

    def _closed(self, reach: _Reach, find: Callable[[str], ir.Binding | None]) -> Steps[Effect]:
        effect = reach.effect
        for binding in map(find, reach.names):
            if binding is None or binding.value is None:
                return Effect.UNKNOWN
            if binding not in self._bound:
                summary = yield self._visit(binding.value)
                self._bound[binding] = yield self._closed(summary.calling, binding.reads.get)
            effect = max(effect, self._bound[binding])
        return effect

    def _visit(self, node: ir.Node) -> Steps[_Summary]:
        # Comparing trees would take as long as visiting them.
        key = id(node) if node.children else node
        if key not in self._summaries:
            parts = []
            for child in node.children:
                parts.append((yield self._visit(child)))
            summary = self._combine(node, parts) if parts else (yield self._leaf(node))
            if summary.calling != _NOTHING and not contains(node.type_signature, FunctionType):
                summary = summary._replace(calling=_NOTHING)
            self._summaries[key] = node, summary
        return self._summaries[key][1]

    def _combine(self, node: ir.Node, parts: list[_Summary]) -> _Summary:
        now = later = _NOTHING
        if isinstance(node, ir.Block):
            functions: dict[str | None, _Reach] = {}
            each = []
            for (name, _), part in zip(node.locals, parts, strict=False):
                each.append(part.evaluating.given(functions))
                functions[name] = part.calling.given(functions)
            each.append(parts[-1].evaluating.given(functions))
            names = frozenset[str]().union(*(reach.names for reach in each))
            now = _Reach(max(reach.effect for reach in each), names)
            return _Summary(now, parts[-1].calling.given(functions), tuple(each[:-1]))
        for part in parts:
            now, later = now | part.evaluating, later | part.calling
        if isinstance(node, ir.Lambda):
            return _Summary(_NOTHING, (now | later).given({node.parameter_name: _NOTHING}))
        # A callee may call any function in its argument.
        return _Summary(now | later if isinstance(node, ir.Call) else now, later)

    def _leaf(self, node: ir.Node) -> Steps[_Summary]:
        effect = Effect.NONE
        match node:
            case ir.Reference():
                return _Summary(_NOTHING, _Reach(names=node.free_variables))
            case ir.Compiled() if node.backend in self._plugins.backends:
                effect = self._plugins.backends[node.backend].backend.effect(node)
            case ir.Intrinsic() if node.uri in self._plugins.intrinsics:
                effect = self._plugins.intrinsics[node.uri].effect
                if isinstance(self._plugins.find(node.uri), Lowering):
                    effect = max(effect, (yield self._of_lowering(node)))
            case ir.Compiled() | ir.Intrinsic() | ir.Data():
                effect = Effect.UNKNOWN
        return _Summary(_Reach(effect) if ir.is_work(node) else _NOTHING, _Reach(effect))

    def _of_lowering(self, node: ir.Intrinsic) -> Steps[Effect]:
        try:
            lowered = lower(node)
        except (TypeError, ValueError):
            return Effect.UNKNOWN  # An analysis takes any program. Running it reports the fault.
        summary: _Summary = yield self._visit(lowered)
        return (summary.evaluating | summary.calling).effect

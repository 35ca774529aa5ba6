"""What running a piece of a program may do besides giving its result."""

from fedplug import ir
from fedplug.compiler.lowering import lower
from fedplug.registry import registry
from fedplug.registry.protocols import Effect
from fedplug.registry.records import Lowering
from fedplug.support.recursion import Steps, trampoline
from fedplug.types import FunctionType, contains


class Effects:
    """Works out effects, erring towards the greater. It remembers each node that it has seen."""

    def __init__(self) -> None:
        self._plugins = registry()
        self._known: dict[ir.Node, tuple[Effect, Effect]] = {}

    def of_evaluating(self, node: ir.Node) -> Effect:
        """Returns the effect of working out the value of `node`."""
        return trampoline(self._visit(node))[0]

    def of_calling(self, node: ir.Node) -> Effect:
        """Returns the effect of calling any function in the value of `node`."""
        return trampoline(self._visit(node))[1]

    def _visit(self, node: ir.Node) -> Steps[tuple[Effect, Effect]]:
        if node in self._known:
            return self._known[node]
        now = later = Effect.NONE
        for child in node.children:
            child_now, child_later = yield self._visit(child)
            now, later = max(now, child_now), max(later, child_later)
        match node:
            case ir.Compiled():
                known = node.backend in self._plugins.backends
                backend = self._plugins.backends[node.backend].backend if known else None
                later = backend.effect(node) if backend else Effect.UNKNOWN
            case ir.Intrinsic() if node.uri in self._plugins.intrinsics:
                later = self._plugins.intrinsics[node.uri].effect
                if isinstance(self._plugins.find(node.uri), Lowering):
                    now, lowered = yield self._visit(lower(node))
                    later = max(later, lowered)
            case ir.Intrinsic() | ir.Reference() | ir.Data():
                later = Effect.UNKNOWN
            case ir.Lambda():
                now, later = Effect.NONE, max(now, later)
            case ir.Call():
                # The callee may call any function in its argument.
                now = max(now, later)
        if not contains(node.type_signature, FunctionType):
            later = Effect.NONE
        self._known[node] = now, later
        return now, later

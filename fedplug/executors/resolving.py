"""The executor that gives lambdas, blocks and references their meaning."""

from collections.abc import Callable, Mapping
from typing import Any

from fedplug import ir
from fedplug.executors.base import Executor
from fedplug.executors.closures import Closure
from fedplug.executors.draws import Draws
from fedplug.support.recursion import Steps, drive
from fedplug.types import Type


class ReferenceResolvingExecutor(Executor):
    """Evaluates a program's structure, and leaves intrinsics, payloads and literals to `target`.

    `prepare` rewrites each program as it is embedded, and `draws` seeds each call.
    """

    def __init__(
        self,
        target: Executor,
        prepare: Callable[[ir.Node], ir.Node] | None = None,
        draws: Callable[[], Draws] | None = None,
    ) -> None:
        self.plugins, self.simulation = target.plugins, target.simulation
        self._target = target
        self._prepare = prepare or target.prepare
        self._draws = draws or target.draws

    def prepare(self, node: ir.Node) -> ir.Node:
        return self._prepare(node)

    def draws(self) -> Draws:
        return self._draws()

    async def evaluate(self, node: ir.Node) -> Any:
        return await drive(self._evaluate(node, {}))

    async def call(self, function: Closure, argument: Any) -> Any:
        return await drive(self._call(function, argument))

    def closure(self, node: ir.Node, captured: Mapping[str, Any]) -> Closure:
        return self._target.closure(node, captured)

    async def scatter(self, value: Any, spec: Type) -> Any:
        return await self._target.scatter(value, spec)

    async def gather(self, value: Any, spec: Type) -> Any:
        return await self._target.gather(value, spec)

    def _call(self, function: Closure, argument: Any) -> Steps[Any]:
        node = function.node
        if not isinstance(node, ir.Lambda):
            return (yield self._target.call(function, argument))
        scope = dict(function.captured)
        if node.parameter_name is not None:
            scope[node.parameter_name] = argument
        return (yield self._evaluate(node.result, scope))

    def _evaluate(self, node: ir.Node, scope: Mapping[str, Any]) -> Steps[Any]:
        match node:
            case ir.Reference():
                return scope[node.name]
            case ir.Selection():
                return (yield self._evaluate(node.source, scope))[node.index]
            case ir.Struct():
                elements = []
                for child in node.children:
                    elements.append((yield self._evaluate(child, scope)))
                return tuple(elements)
            case ir.Call():
                function = yield self._evaluate(node.function, scope)
                argument = node.argument and (yield self._evaluate(node.argument, scope))
                return (yield self._call(function, argument))
            case ir.Block():
                inner = {name: scope[name] for name in node.free_variables}
                for (name, child), finished in zip(node.locals, node.last_uses, strict=True):
                    value = yield self._evaluate(child, inner)
                    # A value can be as large as the cohort times the model, so none is kept late.
                    for unused in finished:
                        del inner[unused]
                    inner[name] = value
                return (yield self._evaluate(node.result, inner))
            case ir.Lambda():
                captured = {name: scope[name] for name in node.free_variables}
                return self._target.closure(node, captured)
        return (yield self._target.evaluate(node))

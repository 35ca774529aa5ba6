"""The executor that gives lambdas, blocks and references their meaning."""

from collections.abc import Callable, Mapping
from typing import Any

from fedplug import ir
from fedplug.executors.base import Executor
from fedplug.executors.closures import Closure
from fedplug.executors.draws import Draws
from fedplug.executors.instructions import Routine, routine_of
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
        if isinstance(node, ir.Lambda):
            return self.closure(node, {})
        return await drive(self._follow(routine_of(node), {}, None))

    async def call(self, function: Closure, argument: Any) -> Any:
        if not isinstance(function.node, ir.Lambda):
            return await self._target.call(function, argument)
        return await drive(self._call(function, argument))

    def closure(self, node: ir.Node, captured: Mapping[str, Any]) -> Closure:
        return self._target.closure(node, captured)

    async def scatter(self, value: Any, spec: Type) -> Any:
        return await self._target.scatter(value, spec)

    async def gather(self, value: Any, spec: Type) -> Any:
        return await self._target.gather(value, spec)

    def _call(self, function: Closure, argument: Any = None) -> Any:
        """Returns the steps of a lambda, or else the target's call to wait for."""
        if isinstance(node := function.node, ir.Lambda):
            routine = routine_of(node.result, node.parameter_name)
            return self._follow(routine, function.captured, argument)
        return self._target.call(function, argument)

    def _follow(self, routine: Routine, captured: Mapping[str, Any], argument: Any) -> Steps[Any]:
        values = [*map(captured.__getitem__, routine.captured), argument]
        value = values.__getitem__
        for kind, node, operands, finished in routine.instructions:
            if kind is ir.Selection:
                values.append(values[operands[0]][node.index])
            elif kind is ir.Struct:
                values.append(tuple(map(value, operands)))
            elif kind is ir.Call:
                values.append((yield self._call(*map(value, operands))))
            elif kind is ir.Lambda:
                pairs = (
                    zip(node.free_variables, map(value, operands), strict=True) if operands else ()
                )
                values.append(self._target.closure(node, dict(pairs)))
            else:
                values.append((yield self._target.evaluate(node)))
            # A value can be as large as the cohort times the model, so none is kept late.
            for number in finished:
                values[number] = None
        return values[routine.result]

"""The executor for code that runs in one place."""

import functools
from collections.abc import Coroutine, Mapping
from types import CoroutineType
from typing import Any

import attrs

from fedplug import ir
from fedplug.compiler.lowering import lowering_of
from fedplug.executors.base import Executor
from fedplug.executors.clients import Cohort
from fedplug.executors.closures import Closure
from fedplug.executors.eager import EagerEngine
from fedplug.executors.kernels import TypedKernel, typed_kernel
from fedplug.executors.resolving import ReferenceResolvingExecutor
from fedplug.registry import Registry, registry
from fedplug.registry.protocols import Engine
from fedplug.registry.records import Implementation, Kernel, Lowering, spread
from fedplug.support.blocking import run_blocking
from fedplug.types import (
    FederatedType,
    FunctionType,
    Signature,
    StructType,
    Type,
    containers,
    contains,
)
from fedplug.values import PerClient, from_python


@attrs.frozen
class CallContext:
    """What a native implementation is told about its call."""

    node: ir.Intrinsic
    engine: Engine
    _cohort: Cohort | None

    @property
    def parameter_type(self) -> Any:
        spec = self.node.type_signature
        return spec.parameter if isinstance(spec, FunctionType) else None

    @property
    def result_type(self) -> Any:
        spec = self.node.type_signature
        return spec.result if isinstance(spec, FunctionType) else spec

    @property
    def clients(self) -> Cohort:
        """The clients, and through them the strategy."""
        if self._cohort is None:
            raise TypeError(
                f"{self.node.uri} needs the clients, but it is inside a function that runs in one "
                "place. Call it from the enclosing federated computation instead."
            )
        return self._cohort


class LocalExecutor(Executor):
    """Runs literals, payloads and intrinsics on an engine, by default NumPy. It has no clients."""

    def __init__(self, engine: Engine | None = None, plugins: Registry | None = None) -> None:
        self.plugins = plugins or registry()
        self._engine = engine or EagerEngine(self.plugins)
        self._cohort: Cohort | None = None

    def closure(self, node: ir.Node, captured: Mapping[str, Any]) -> Closure:
        return Closure(node, captured, self)

    async def evaluate(self, node: ir.Node) -> Any:
        match node:
            case ir.Literal():
                return self._engine.constant(node.value)
            case ir.Intrinsic() if not isinstance(node.type_signature, FunctionType):
                return await self._run_intrinsic(node, None)
            case ir.Intrinsic() | ir.Compiled():
                return self.closure(node, {})
            case ir.Placement():
                return node.literal
            case ir.Data():
                raise NotImplementedError(f"Nothing can fetch the data {node.uri!r}.")
        return await ReferenceResolvingExecutor(self).evaluate(node)

    async def call(self, function: Closure, argument: Any) -> Any:
        node = function.node
        if type(node) is ir.Compiled:
            return self._engine.call(node, argument)
        if type(node) is ir.Intrinsic:
            return await self._run_intrinsic(node, argument)
        return await ReferenceResolvingExecutor(self).call(function, argument)

    async def _run_intrinsic(self, node: ir.Intrinsic, argument: Any) -> Any:
        how, signature = _resolved(id(node), node, self.plugins)
        if isinstance(how, TypedKernel):
            return how(argument, self._engine)
        if isinstance(how, Implementation):
            context = CallContext(node, self._engine, self._cohort)
            result = how.function(context, *spread(how.function, signature, argument, leading=1))
            result = await self._wait(result) if type(result) is CoroutineType else result
            if how.exact or how.traceable:
                return result
            owner = self.plugins.implementations.owner(how.name)
            return _conformed(result, context.result_type, f"the result of {node.uri} by {owner}")
        lowered = await self.evaluate(lowering_of(node, how, self.plugins))
        is_function = isinstance(node.type_signature, FunctionType)
        return await self.call(lowered, argument) if is_function else lowered

    async def _wait(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        # Closures are called as plain functions, so there may be no event loop to wait on.
        return run_blocking(coroutine)

    async def scatter(self, value: Any, spec: Type) -> Any:
        if contains(spec, FederatedType):
            raise TypeError(f"A local executor cannot hold a value of type {spec}.")
        return value

    gather = scatter


# By identity, since comparing equal nodes takes longer than a small kernel does.
@functools.lru_cache(maxsize=4096)
def _resolved(
    identity: int, node: ir.Intrinsic, plugins: Registry
) -> tuple[TypedKernel | Implementation | Lowering, Signature]:
    how, signature = plugins.resolve(node.uri), plugins.intrinsics[node.uri].signature
    return typed_kernel(how, signature, node) if isinstance(how, Kernel) else how, signature


def _conformed(result: Any, spec: Type, what: str) -> Any:
    """Converts a native result. Handles and functions in it are already as programs hold them."""
    if isinstance(result, PerClient) and isinstance(spec, FederatedType) and not spec.all_equal:
        return result
    if isinstance(result, Closure) and isinstance(spec, FunctionType):
        return result
    if isinstance(spec, StructType) and contains(spec, (FederatedType, FunctionType)):
        pairs = zip(containers.bind(result, spec.names), spec, strict=True)
        return tuple(_conformed(*pair, what) for pair in pairs)
    return from_python(result, spec.member if isinstance(spec, FederatedType) else spec, what)

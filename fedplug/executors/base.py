"""What all executors share: typed references to values, and the checks on their use."""

import abc
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import attrs

from fedplug import ir
from fedplug.compiler.checks import check_registered, check_runnable
from fedplug.executors.closures import Closure, with_computations
from fedplug.executors.draws import Draws
from fedplug.ir.nodes import result_of_call
from fedplug.registry import Registry
from fedplug.registry.records import IntrinsicDefinition
from fedplug.tracing import Computation
from fedplug.tracing.computation import Polymorphic
from fedplug.types import FunctionType, StructType, Type, containers, contains, to_type
from fedplug.types.core import named_elements
from fedplug.values import from_python, infer_type, to_python


@attrs.frozen(eq=False)
class ExecutorValue:
    """A reference to a value that an executor holds."""

    internal_representation: Any
    type_signature: Type
    executor: "Executor"

    async def compute(self) -> Any:
        """Returns the value as Python and NumPy objects."""
        spec = self.type_signature
        gathered = await self.executor.gather(await self.force(), spec)
        return to_python(with_computations(gathered, spec), spec)

    async def force(self) -> Any:
        """Returns the represented value. An intrinsic is held as its definition until now."""
        held = self.internal_representation
        if isinstance(held, IntrinsicDefinition):
            return await self.executor.evaluate(ir.Intrinsic(held.uri, self.type_signature))
        return held


class Executor(abc.ABC):
    """Holds values and calls functions on them.

    The `create_` methods check types. The others work on represented values, and trust the IR.
    """

    plugins: Registry
    # Whether the caller holds every client's data anyway.
    simulation = True

    @abc.abstractmethod
    async def evaluate(self, node: ir.Node) -> Any:
        """Returns the value of a node that has no free variables."""

    @abc.abstractmethod
    async def call(self, function: Closure, argument: Any) -> Any:
        """Returns the result of a call. `argument` is None if there is no parameter."""

    @abc.abstractmethod
    def closure(self, node: ir.Node, captured: Mapping[str, Any]) -> Closure:
        """Returns the value of a lambda, an intrinsic or a payload."""

    @abc.abstractmethod
    async def scatter(self, value: Any, spec: Type) -> Any:
        """Hands any clients' values in `value` over to the clients."""

    @abc.abstractmethod
    async def gather(self, value: Any, spec: Type) -> Any:
        """Undoes `scatter`."""

    def prepare(self, node: ir.Node) -> ir.Node:
        """Returns the program to run in the place of `node`."""
        return node

    def draws(self) -> Draws:
        """Returns the source of the next call's random numbers."""
        return Draws.of_call()

    async def create_value(self, value: Any, type_spec: Any = None) -> ExecutorValue:
        """Embeds a Python value, a node, a message or a computation."""
        spec = None if type_spec is None else to_type(type_spec)
        if isinstance(value, Polymorphic) and isinstance(spec, FunctionType):
            value = value.for_argument(spec.parameter)
        if hasattr(type(value), "DESCRIPTOR"):
            from fedplug import serialization  # Protobuf loads only if it is needed.

            value = serialization.from_proto(value)
        if isinstance(value, Computation | ir.Node):
            spec = spec or value.type_signature
            spec.check_assignable_from(value.type_signature)
            held = await self._embed(value)
        elif isinstance(spec, StructType) and contains(spec, FunctionType):
            pairs = zip(containers.bind(value, spec.names), spec, strict=True)
            held = tuple([await (await self.create_value(*pair)).force() for pair in pairs])
        else:
            spec = spec or infer_type(value)
            held = await self.scatter(from_python(value, spec), spec)
        return ExecutorValue(held, spec, self)

    async def _embed(self, value: Computation | ir.Node) -> Any:
        node = value.ir if isinstance(value, Computation) else value
        check_registered(node, self.plugins)
        if isinstance(value, ir.Intrinsic):
            return self.plugins.intrinsics[value.uri]
        node = self.prepare(node)
        if isinstance(node.type_signature, FunctionType):
            return await self.evaluate(node)
        return await self._run(node, self.evaluate, node)

    async def _run(self, node: ir.Node, step: Callable[..., Awaitable[Any]], *operands: Any) -> Any:
        check_runnable(node, self.plugins, self.simulation)
        with self.draws().activate():
            return await step(*operands)

    async def create_call(
        self, function: ExecutorValue, argument: ExecutorValue | None = None
    ) -> ExecutorValue:
        """Calls an embedded function."""
        if isinstance(function.internal_representation, IntrinsicDefinition):
            self.plugins.resolve(function.internal_representation.uri)
        spec = result_of_call(
            function.type_signature, argument.type_signature if argument else None
        )
        closure = await function.force()
        result = await self._run(
            closure.node, self.call, closure, argument and await argument.force()
        )
        return ExecutorValue(result, spec, self)

    async def create_struct(self, elements: Any) -> ExecutorValue:
        """Groups embedded values, which may be in `(name, value)` pairs or any container."""
        names, values = named_elements(elements)
        spec = StructType(zip(names, (value.type_signature for value in values), strict=True))
        return ExecutorValue(tuple([await value.force() for value in values]), spec, self)

    async def create_selection(
        self, source: ExecutorValue, index: int | str | None = None, name: str | None = None
    ) -> ExecutorValue:
        """Selects one element of an embedded struct."""
        index, name = (None, index) if isinstance(index, str) else (index, name)
        node = ir.Selection(ir.Reference("source", source.type_signature), name, index)
        return ExecutorValue((await source.force())[node.index], node.type_signature, self)

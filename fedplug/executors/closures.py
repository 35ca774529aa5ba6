"""Functions as values."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from fedplug import ir
from fedplug.compiler import Effects
from fedplug.executors.travel import Code, code_of
from fedplug.registry import Registry
from fedplug.registry.protocols import Effect
from fedplug.support.recursion import finish
from fedplug.support.stopping import check_stop
from fedplug.tracing import Computation
from fedplug.types import StructType, TensorType, Type

if TYPE_CHECKING:
    from fedplug.executors.base import Executor


@attrs.frozen(eq=False)
class Closure:
    """A function's node, and the values of the node's free variables.

    Calling it runs it locally. Several arguments are the elements of its struct parameter.
    It can be pickled, to run in another process.
    """

    node: ir.Node
    captured: Mapping[str, Any]
    executor: "Executor"

    def __call__(self, *arguments: Any) -> Any:
        check_stop()
        argument = arguments if len(arguments) > 1 else arguments[0] if arguments else None
        return finish(self.executor.call(self, argument))

    @property
    def effect(self) -> Effect:
        """The effect of calling it."""
        return _effect(self.node, self.executor.plugins)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (code_of(self.node, self.executor.plugins), dict(self.captured))


def _arrived(code: Code, captured: Mapping[str, Any]) -> Closure:
    from fedplug.executors.local import LocalExecutor  # It needs this module.

    return LocalExecutor(plugins=code.plugins).closure(code.node, captured)


@functools.lru_cache(maxsize=256)
def _effect(node: ir.Node, plugins: Registry) -> Effect:
    with plugins.activate():
        return Effects().of_calling(node)


def with_computations(value: Any, spec: Type) -> Any:
    """Returns a represented value with a `Computation` in the place of each closure."""
    if isinstance(spec, StructType):
        return tuple(map(with_computations, value, spec))
    return Computation(_node(value, spec)).with_type(spec) if isinstance(value, Closure) else value


def _node(value: Any, spec: Type) -> ir.Node:
    if isinstance(value, Closure):
        types = ir.check_references(value.node)
        bound = [(name, _node(value.captured[name], types[name])) for name in types]
        return ir.let(bound, value.node)
    if isinstance(spec, StructType):
        return ir.Struct(zip(spec.names, map(_node, value, spec), strict=True))
    if isinstance(spec, TensorType):
        return ir.Literal(value, spec)
    raise TypeError(f"A function that holds a value of type {spec} cannot be returned to Python.")

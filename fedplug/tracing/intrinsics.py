"""The Python functions that emit calls of intrinsics."""

import functools
import inspect
from typing import Any

from fedplug import ir
from fedplug.registry import registry
from fedplug.registry.records import IntrinsicDefinition
from fedplug.tracing.computation import Computation, Polymorphic
from fedplug.tracing.values import Value, current_trace, to_node
from fedplug.types import AbstractType, Signature, StructType, Type, contains, to_type
from fedplug.types.signatures import collect_bindings, substitute


class IntrinsicFunction(Polymorphic):
    """Call it while tracing to emit its intrinsic, or pass it where a function is expected.

    If the intrinsic is a value rather than a function, call this with the value's type.
    """

    def __init__(
        self, definition: IntrinsicDefinition, parameters: inspect.Signature | None = None
    ) -> None:
        self.uri = definition.uri
        self.__name__ = definition.uri.rpartition("/")[2]
        self.__doc__ = definition.doc
        self.__signature__ = parameters

    def for_argument(self, parameter: Type | None) -> Computation:
        # The registry's definition, and not the one given here: a deployment may prefer another.
        signature = registry().intrinsics[self.uri].signature
        try:
            return Computation(_instance(self.uri, signature, parameter))
        except TypeError as error:
            raise type(error)(f"{self.__name__}: {error}") from None

    def __call__(self, *args: Any, **kwargs: Any) -> Value:
        trace = current_trace(f"The intrinsic `{self.__name__}`")
        signature = registry().intrinsics[self.uri].signature
        if not signature.is_function:
            given, *more = (*args, *kwargs.values()) or [signature.pattern]
            if more or contains(spec := to_type(given), AbstractType):
                raise TypeError(
                    f"{self.__name__} is a value. Call it with the type that it should have."
                )
            signature.check_value(spec)
            return Value(ir.Intrinsic(self.uri, spec))
        if self.__signature__ is not None:
            bound = self.__signature__.bind(*args, **kwargs)
            if len(bound.args) < signature.places:
                bound.apply_defaults()
            args = bound.args[: max(signature.places, len(args) + len(kwargs))]
        elif kwargs:
            raise TypeError(f"{self.__name__} takes its arguments by position.")
        argument = _argument(args, signature.parameter)
        function = self.for_argument(argument.type_signature if argument else None)
        return trace.bind(ir.Call(function.ir, argument))

    def __repr__(self) -> str:
        return f"<intrinsic {self.uri}>"


@functools.lru_cache(maxsize=1024)
def _instance(uri: str, signature: Signature, parameter: Type | None) -> ir.Intrinsic:
    """Uses at one type share a node, which also lets traversals visit it once."""
    return ir.Intrinsic(uri, signature.instantiate(parameter))


def _argument(operands: tuple[Any, ...], pattern: Type | None) -> ir.Node | None:
    if len(operands) < 2:
        return to_node(operands[0], pattern) if operands else None
    if not isinstance(pattern, StructType) or len(pattern) != len(operands):
        return ir.Struct(map(to_node, operands))
    # Constants and polymorphic functions come last, to take their types from the other operands.
    order = sorted(range(len(operands)), key=lambda index: _rank(operands[index]))
    bindings: dict[str, Type] = {}
    nodes: dict[int, ir.Node] = {}
    for index in order:
        nodes[index] = to_node(operands[index], substitute(pattern[index], bindings))
        collect_bindings(pattern[index], nodes[index].type_signature, bindings)
    return ir.Struct(nodes[index] for index in range(len(operands)))


def _rank(operand: object) -> int:
    if isinstance(operand, Polymorphic):
        return 2
    return 0 if isinstance(operand, Value | Computation) else 1

"""What selection, arithmetic and automatic zipping mean for traced values."""

import functools
from typing import Any

from fedplug import TensorType, Type, Value, federated_computation, to_value
from fedplug.extend import IntrinsicFunction, coerce
from fedplug_intrinsics.generic import generic_divide, generic_multiply, generic_plus
from fedplug_intrinsics.mapping import federated_map
from fedplug_intrinsics.registration import pack
from fedplug_intrinsics.zipping import federated_zip

pack.syntax("zip")(federated_zip)


@pack.syntax("select")
def _select(value: Value, key: int | str | slice) -> Value:
    [member] = value.type_signature.children()
    return federated_map(federated_computation(lambda struct: struct[key], member), value)


def _first_tensor(spec: Type) -> Type | None:
    if isinstance(spec, TensorType):
        return spec
    return next(filter(None, map(_first_tensor, spec.children())), None)


def _operand(value: Any, other: Any) -> Value:
    """A Python number takes the other operand's dtype, and a container its order."""
    if not isinstance(other, Value):
        return to_value(value)
    spec = other.type_signature
    return coerce(value, _first_tensor(spec) if type(value) in (int, float, complex) else spec)


def _arithmetic(operator: IntrinsicFunction, left: Any, right: Any) -> Value:
    return operator(_operand(left, right), _operand(right, left))


pack.syntax("add")(functools.partial(_arithmetic, generic_plus))
pack.syntax("multiply")(functools.partial(_arithmetic, generic_multiply))
pack.syntax("divide")(functools.partial(_arithmetic, generic_divide))

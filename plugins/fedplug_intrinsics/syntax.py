"""What selection, arithmetic and automatic zipping mean for traced values."""

from collections.abc import Callable
from typing import Any

from fedplug import CLIENTS, FederatedType, TensorType, Type, Value, federated_computation, to_value
from fedplug.extend import IntrinsicFunction, coerce
from fedplug_intrinsics import generic
from fedplug_intrinsics.mapping import federated_map, federated_map_all_equal
from fedplug_intrinsics.registration import pack
from fedplug_intrinsics.zipping import federated_zip

pack.syntax("zip")(federated_zip)


@pack.syntax("select")
def _select(value: Value, key: int | str | range) -> Value:
    spec = value.type_signature
    shared = isinstance(spec, FederatedType) and spec.placement is CLIENTS and spec.all_equal
    select = federated_computation(lambda struct: struct[key], *spec.children())
    return (federated_map_all_equal if shared else federated_map)(select, value)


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


def _operator(intrinsic: IntrinsicFunction, kernel: IntrinsicFunction) -> Callable[..., Value]:
    return lambda a, b: generic.arithmetic(intrinsic, kernel, _operand(a, b), _operand(b, a))


pack.syntax("add")(_operator(generic.generic_plus, generic.tensor_add))
pack.syntax("multiply")(_operator(generic.generic_multiply, generic.tensor_multiply))
pack.syntax("divide")(_operator(generic.generic_divide, generic.tensor_divide))

"""Arithmetic on tensors, on structs of them, and on placed values."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fedplug import (
    SERVER,
    FederatedType,
    FunctionType,
    StructType,
    TensorType,
    Type,
    Value,
    to_value,
)
from fedplug.extend import IntrinsicFunction
from fedplug.types import containers, contains, dtype_kind, is_made_of, is_static, map_tensors
from fedplug_intrinsics.mapping import federated_map, federated_map_all_equal
from fedplug_intrinsics.placing import federated_value
from fedplug_intrinsics.registration import pack
from fedplug_intrinsics.zipping import zip_all_equal


def _is_scalar(spec: Type) -> bool:
    return isinstance(spec, TensorType) and spec.shape == ()


def _combined(left: Type, right: Type) -> Type:
    """Returns the type of an element-wise result. A scalar goes with anything of its dtype."""
    match left, right:
        case FederatedType() as a, FederatedType() as b if a.placement is b.placement:
            member = _combined(a.member, b.member)
            return FederatedType(member, a.placement, a.all_equal and b.all_equal)
        case (FederatedType() as a, b) | (b, FederatedType() as a) if not contains(
            b, FederatedType
        ):
            return a.with_children([_combined(a.member, b)])
        case StructType() as a, StructType() as b if len(a) == len(b):
            if a.names == b.names or not (any(a.names) and any(b.names)):
                return (b if any(b.names) and not any(a.names) else a).with_children(
                    map(_combined, a, b)
                )
        case (StructType() as a, b) | (b, StructType() as a) if _is_scalar(b):
            return a.with_children(_combined(element, b) for element in a)
        case TensorType() as a, TensorType() as b if a.dtype == b.dtype and is_made_of(
            a, "numeric"
        ):
            for wide, narrow in ((a, b), (b, a)):
                if _is_scalar(narrow) or wide.is_assignable_from(narrow):
                    return wide
    raise TypeError(f"Expected numbers of one type, but got {left} and {right}.")


def _same_kind(spec: StructType) -> Type:
    return _combined(*spec)


def _quotient_dtype(dtype: np.dtype[Any]) -> Any:
    if dtype_kind(dtype) != "i":
        return dtype
    return np.float32 if dtype.itemsize <= 2 else np.float64


def _quotient(spec: StructType) -> Type:
    return map_tensors(lambda t: TensorType(_quotient_dtype(t.dtype), t.shape), _combined(*spec))


@pack.kernel(_same_kind, elementwise=True)
def tensor_add(xp: Any, left: Any, right: Any) -> Any:
    """Adds unplaced values."""
    return xp.add(left, right)


@pack.kernel(_same_kind, elementwise=True)
def tensor_multiply(xp: Any, left: Any, right: Any) -> Any:
    """Multiplies unplaced values."""
    return xp.multiply(left, right)


@pack.kernel(_quotient, elementwise=True)
def tensor_divide(xp: Any, left: Any, right: Any) -> Any:
    """Divides unplaced values. Integers give floats."""
    return xp.divide(left, right)


def _anywhere(kernel: IntrinsicFunction, left: Value, right: Value) -> Any:
    """Applies a binary kernel wherever its operands are."""
    specs = left.type_signature, right.type_signature
    if not any(contains(spec, FederatedType) for spec in specs):
        return kernel(left, right)
    spec = _combined(*specs)
    if isinstance(spec, StructType):
        sides = [
            v if isinstance(v.type_signature, StructType) else [v] * len(spec)
            for v in (left, right)
        ]
        results = list(map(functools.partial(_anywhere, kernel), *sides))
        return containers.build(spec.python_container or containers.Struct, spec.names, results)
    assert isinstance(spec, FederatedType)
    pair = to_value(
        tuple(
            v if isinstance(v.type_signature, FederatedType) else federated_value(v, spec.placement)
            for v in (left, right)
        )
    )
    if spec.placement is SERVER or not spec.all_equal:
        return federated_map(kernel, pair)
    return federated_map_all_equal(kernel, zip_all_equal(*pair))


def _of_one_type(result: Callable[[StructType], Type]) -> Callable[[StructType], Type]:
    def rule(spec: StructType) -> Type:
        operands = StructType([_combined(*spec)] * 2)
        operands.check_assignable_from(StructType(list(spec)), "the operands")
        return FunctionType(spec.with_children(operands), result(spec))

    return rule


@pack.intrinsic(_of_one_type(_same_kind))
def generic_plus(left: Value, right: Value) -> Any:
    """Adds element by element."""
    return _anywhere(tensor_add, left, right)


@pack.intrinsic(_of_one_type(_same_kind))
def generic_multiply(left: Value, right: Value) -> Any:
    """Multiplies element by element."""
    return _anywhere(tensor_multiply, left, right)


@pack.intrinsic(_of_one_type(_quotient))
def generic_divide(left: Value, right: Value) -> Any:
    """Divides element by element. Integers give floats."""
    return _anywhere(tensor_divide, left, right)


def arithmetic(
    generic: IntrinsicFunction, kernel: IntrinsicFunction, left: Value, right: Value
) -> Value:
    """Calls a generic operator or, where a scalar or an unplaced operand is spread, its kernel."""
    spec = _combined(left.type_signature, right.type_signature)
    if all(spec.is_assignable_from(side.type_signature) for side in (left, right)):
        return generic(left, right)
    return to_value(_anywhere(kernel, left, right))


@pack.intrinsic("T")
def generic_zero(spec: Type) -> Any:
    """The zero of a type, as in `generic_zero(np.int32)`."""
    if isinstance(spec, FederatedType):
        return federated_value(generic_zero(spec.member), spec.placement)
    if isinstance(spec, StructType):
        return tuple(map(generic_zero, spec))
    if not (isinstance(spec, TensorType) and is_static(spec) and is_made_of(spec, "numeric")):
        raise TypeError(f"{spec} has no zero: only numbers of a known shape do.")
    return np.broadcast_to(np.zeros((), spec.dtype), [size or 0 for size in spec.shape or ()])

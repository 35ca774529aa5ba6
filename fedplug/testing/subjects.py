"""Reads what `check_intrinsic` was given: the intrinsic, its argument's type, and examples."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from fedplug.registry import registry
from fedplug.tracing.intrinsics import IntrinsicFunction
from fedplug.types import (
    AbstractType,
    FederatedType,
    SequenceType,
    Signature,
    StructType,
    Type,
    containers,
    contains,
    parse_type,
    to_type,
)
from fedplug.values import infer_type

# Tried in turn for a signature's variables, where the caller gives no type and no example.
_MEMBERS = ("float32[3]", "float32", "int32[3]", "int32")


def is_type(given: object) -> bool:
    """Tells a type, in the notation or not, from an example or a function."""
    scalar_class = isinstance(given, type) and issubclass(given, np.generic)
    return scalar_class or isinstance(given, Type | str | np.dtype)


def emitter(intrinsic: str | Callable[..., Any]) -> tuple[str, Callable[..., Any]]:
    """Returns an intrinsic's name, and the function that emits it."""
    if isinstance(intrinsic, str):
        return intrinsic, IntrinsicFunction(registry().intrinsics[intrinsic])
    if isinstance(intrinsic, IntrinsicFunction):
        return registry().intrinsics[intrinsic.uri].uri, intrinsic
    if not callable(intrinsic):
        raise TypeError(f"Expected an intrinsic or its URI, but got {intrinsic!r}.")
    return getattr(intrinsic, "__name__", repr(intrinsic)), intrinsic


def call(function: Callable[..., Any], argument: Any, spec: Type | None) -> Any:
    """Calls a function with a struct's elements if they are operands, or else with it whole."""
    if spec is None:
        return function()
    if not isinstance(spec, StructType) or not _takes(function, len(spec)):
        return function(argument)
    # Where both would do, only placed values are operands: `np.mean` has a second parameter.
    if _takes(function, 1) and not contains(spec, FederatedType):
        return function(argument)
    return function(*(argument.values() if isinstance(argument, dict) else argument))


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # Some built-in functions, such as `max`, have no signature.
        return count == 1
    return True


def argument_type(name: str, types: Sequence[Any], examples: Sequence[Any]) -> Type | None:
    """Returns the type to check the intrinsic `name` at. Several `types` are its operands'."""
    intrinsics = registry().intrinsics
    signature = intrinsics[name].signature if name in intrinsics else None
    specs = [parse_type(spec) if isinstance(spec, str) else to_type(spec) for spec in types]
    if len(specs) > 1:
        return StructType(specs)
    if specs and signature:
        try:
            signature.instantiate(specs[0])
        except TypeError:
            return _instance(signature, specs) or specs[0]
    if specs:
        return specs[0]
    if signature and signature.pattern and not signature.parameter:
        return None
    if signature and signature.parameter:
        if examples:
            return _type_of(examples[0], signature.parameter)
        if found := _instance(signature, map(parse_type, _MEMBERS)):
            return found
    raise TypeError(f'Give the type of the argument of {name}, such as "{{float32}}@CLIENTS".')


def _instance(signature: Signature, members: Iterable[Type]) -> Type | None:
    """Returns the parameter with the first of `members` that will do for all its variables."""
    for member in members:
        with contextlib.suppress(TypeError):
            if signature.parameter:
                return signature.instantiate(_filled(signature.parameter, member)).parameter
    return None


def _filled(pattern: Type, member: Type) -> Type:
    if isinstance(pattern, AbstractType):
        return member
    return pattern.with_children(_filled(child, member) for child in pattern.children())


def _type_of(example: Any, pattern: Type) -> Type:
    match pattern:
        case AbstractType():
            return infer_type(_with_arrays(example))
        case StructType():
            elements = containers.bind(example, pattern.names)
            return pattern.with_children(map(_type_of, elements, pattern))
        case FederatedType(all_equal=True):
            return pattern.with_children([_type_of(example, pattern.member)])
        case FederatedType() | SequenceType():
            if not len(example):
                raise TypeError("An empty example shows no type. Give the type too.")
            return pattern.with_children([_type_of(example[0], pattern.children()[0])])
    return pattern


def _with_arrays(example: Any) -> Any:
    """Reads lists of numbers as tensors, which `infer_type` would take for structs."""
    if isinstance(example, dict):
        return {name: _with_arrays(element) for name, element in example.items()}
    if isinstance(example, list) and example and not isinstance(example[0], np.ndarray):
        with contextlib.suppress(ValueError):
            if (array := np.array(example)).dtype.kind in "if":
                return array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
    return example

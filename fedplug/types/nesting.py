"""Python containers that follow a type."""

from collections.abc import Callable
from typing import Any

from fedplug.types import containers
from fedplug.types.core import FederatedType, SequenceType, StructType, TensorType, Type, to_type


def structure_from_tensor_type_tree(fn: Callable[[TensorType], Any], type_spec: Any) -> Any:
    """Returns what `fn` gives for each tensor type, in the type's containers."""
    spec = to_type(type_spec)
    if isinstance(spec, TensorType):
        return fn(spec)
    if not isinstance(spec, StructType):
        raise ValueError(f"Expected tensors or structs of them, but got {spec}.")
    elements = [structure_from_tensor_type_tree(fn, element) for element in spec]
    return containers.build(spec.python_container, spec.names, elements)


def type_to_py_container(value: Any, type_spec: Type) -> Any:
    """Returns `value` in the containers of its type. Its tensors are left as they are."""
    match type_spec:
        case StructType():
            try:
                parts = containers.bind(value, type_spec.names)
            except TypeError as error:
                raise TypeError(f"Expected a value of type {type_spec}, but {error}.") from None
            elements = list(map(type_to_py_container, parts, type_spec))
            return containers.build(type_spec.python_container, type_spec.names, elements)
        case FederatedType(all_equal=True):
            return type_to_py_container(value, type_spec.member)
        case FederatedType(member=each) | SequenceType(element=each) if isinstance(value, list):
            return [type_to_py_container(item, each) for item in value]
    return value

"""TensorFlow Federated's tests of what a type is made of."""

from collections.abc import Callable

from fedplug.types.analysis import is_made_of, leaves
from fedplug.types.core import FederatedType, SequenceType, StructType, TensorType, Type, contains


def count(type_signature: Type, predicate: Callable[[Type], bool]) -> int:
    """Returns how many of the types within `type_signature`, itself included, pass a test."""
    within = sum(count(child, predicate) for child in type_signature.children())
    return within + bool(predicate(type_signature))


def contains_only(type_signature: Type, predicate: Callable[[Type], bool]) -> bool:
    """Tells whether `type_signature`, and every type within it, passes a test."""
    return not contains(type_signature, lambda spec: not predicate(spec))


def _members_are(spec: Type, family: str) -> bool:
    return all(
        is_made_of(leaf.member if isinstance(leaf, FederatedType) else leaf, family)
        for leaf in leaves(spec)
    )


def is_structure_of_floats(type_spec: Type) -> bool:
    """Tells whether a type holds only floating tensors, placed or not."""
    return _members_are(type_spec, "floating")


def is_structure_of_integers(type_spec: Type) -> bool:
    """Tells whether a type holds only integer tensors, placed or not."""
    return _members_are(type_spec, "integer")


def is_structure_of_tensors(type_spec: Type) -> bool:
    """Tells whether a type is made of tensors and structs alone."""
    return all(isinstance(leaf, TensorType) for leaf in leaves(type_spec))


def is_tensorflow_compatible_type(type_spec: Type | None) -> bool:
    """Tells whether a type is made of tensors, structs and sequences alone."""
    local = TensorType | StructType | SequenceType
    return type_spec is None or contains_only(type_spec, lambda spec: isinstance(spec, local))

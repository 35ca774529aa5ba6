"""Questions about a type as a whole."""

import functools
from collections.abc import Callable

from fedplug.types.core import FederatedType, StructType, TensorType, Type
from fedplug.types.dtypes import FAMILIES, dtype_kind
from fedplug.types.shapes import is_shape_fully_defined


def leaves(spec: Type) -> list[Type]:
    """Returns the types within nested structs, depth first."""
    if isinstance(spec, StructType):
        return [leaf for element in spec for leaf in leaves(element)]
    return [spec]


def tensor_leaves(spec: Type) -> list[TensorType]:
    """Returns the leaves of a type that must be made of tensors and structs."""
    found = leaves(spec)
    tensors = [leaf for leaf in found if isinstance(leaf, TensorType)]
    if len(tensors) < len(found):
        raise TypeError(f"Expected tensors or structs of them, but got {spec}.")
    return tensors


def map_tensors(function: Callable[[TensorType], Type], spec: Type) -> Type:
    """Returns `spec` with `function` applied to every tensor type in it."""
    if isinstance(spec, TensorType):
        return function(spec)
    return spec.with_children(map_tensors(function, child) for child in spec.children())


def without_placements(spec: Type) -> Type:
    """Returns `spec` with each placed type in it replaced by its member."""
    if isinstance(spec, FederatedType):
        return spec.member
    return spec.with_children(map(without_placements, spec.children()))


@functools.lru_cache(maxsize=1024)
def is_static(spec: Type) -> bool:
    """Tells whether `spec` is made of structs and of tensors whose shapes are known."""
    return all(
        isinstance(leaf, TensorType) and is_shape_fully_defined(leaf.shape) for leaf in leaves(spec)
    )


@functools.lru_cache(maxsize=1024)
def is_made_of(spec: Type, family: str) -> bool:
    """Tells whether `spec` is made of structs and of tensors in a dtype family."""
    kinds = FAMILIES[family]
    return all(
        isinstance(leaf, TensorType) and dtype_kind(leaf.dtype) in kinds for leaf in leaves(spec)
    )

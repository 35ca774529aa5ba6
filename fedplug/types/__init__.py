"""The type system."""

from typing import TYPE_CHECKING

from fedplug.types.analysis import (
    is_made_of,
    is_static,
    leaves,
    map_tensors,
    tensor_leaves,
    without_placements,
)
from fedplug.types.core import (
    AbstractType,
    FederatedType,
    FunctionType,
    PlacementType,
    SequenceType,
    StructType,
    StructWithPythonType,
    TensorType,
    Type,
    TypeNotAssignableError,
    TypesNotEquivalentError,
    TypesNotIdenticalError,
    contains,
    struct_type,
    tensorflow_to_type,
    to_type,
)
from fedplug.types.dtypes import STRING, dtype_kind, dtype_name, storage_dtype
from fedplug.types.nesting import structure_from_tensor_type_tree, type_to_py_container
from fedplug.types.notation import parse_type
from fedplug.types.placements import CLIENTS, SERVER, PlacementLiteral
from fedplug.types.predicates import (
    contains_only,
    count,
    is_structure_of_floats,
    is_structure_of_integers,
    is_structure_of_tensors,
    is_tensorflow_compatible_type,
)
from fedplug.types.shapes import is_shape_fully_defined, num_elements_in_shape
from fedplug.types.signatures import Signature, unify
from fedplug.types.spellings import no_attribute

__all__ = [
    "CLIENTS",
    "SERVER",
    "STRING",
    "AbstractType",
    "FederatedType",
    "FunctionType",
    "PlacementLiteral",
    "PlacementType",
    "SequenceType",
    "Signature",
    "StructType",
    "StructWithPythonType",
    "TensorType",
    "Type",
    "TypeNotAssignableError",
    "TypesNotEquivalentError",
    "TypesNotIdenticalError",
    "contains",
    "contains_only",
    "count",
    "dtype_kind",
    "dtype_name",
    "is_made_of",
    "is_shape_fully_defined",
    "is_static",
    "is_structure_of_floats",
    "is_structure_of_integers",
    "is_structure_of_tensors",
    "is_tensorflow_compatible_type",
    "leaves",
    "map_tensors",
    "num_elements_in_shape",
    "parse_type",
    "storage_dtype",
    "struct_type",
    "structure_from_tensor_type_tree",
    "tensor_leaves",
    "tensorflow_to_type",
    "to_type",
    "type_to_py_container",
    "unify",
    "without_placements",
]

if not TYPE_CHECKING:  # A type checker would take every misspelling for a valid name.

    def __getattr__(name: str) -> object:
        raise no_attribute(__name__, name)

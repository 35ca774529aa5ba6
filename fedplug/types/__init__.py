"""The type system."""

from fedplug.types.analysis import is_made_of, is_static, leaves, map_tensors, tensor_leaves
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
    contains,
    struct_type,
    to_type,
)
from fedplug.types.dtypes import STRING, dtype_kind, dtype_name, storage_dtype
from fedplug.types.notation import parse_type
from fedplug.types.placements import CLIENTS, SERVER, PlacementLiteral
from fedplug.types.signatures import Signature, unify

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
    "contains",
    "dtype_kind",
    "dtype_name",
    "is_made_of",
    "is_static",
    "leaves",
    "map_tensors",
    "parse_type",
    "storage_dtype",
    "struct_type",
    "tensor_leaves",
    "to_type",
    "unify",
]

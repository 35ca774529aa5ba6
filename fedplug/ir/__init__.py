"""The intermediate representation: a typed lambda calculus with blocks and structs."""

from fedplug.ir.equality import trees_equal
from fedplug.ir.inlining import inline, widen
from fedplug.ir.nodes import (
    Block,
    Call,
    Compiled,
    Data,
    Intrinsic,
    Lambda,
    Literal,
    Node,
    Placement,
    Reference,
    Selection,
    Struct,
)
from fedplug.ir.scopes import NameSupply, all_names, check_references
from fedplug.ir.traversal import free_variables, transform_postorder, walk

__all__ = [
    "Block",
    "Call",
    "Compiled",
    "Data",
    "Intrinsic",
    "Lambda",
    "Literal",
    "NameSupply",
    "Node",
    "Placement",
    "Reference",
    "Selection",
    "Struct",
    "all_names",
    "check_references",
    "free_variables",
    "inline",
    "transform_postorder",
    "trees_equal",
    "walk",
    "widen",
]

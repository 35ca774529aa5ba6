"""The intermediate representation: a typed lambda calculus with blocks and structs."""

from fedplug.ir.building import (
    called_uri,
    does_work,
    element,
    function,
    is_work,
    let,
    prune_locals,
    widen,
)
from fedplug.ir.equality import trees_equal
from fedplug.ir.inlining import inline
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
from fedplug.ir.renaming import (
    NonuniqueNameError,
    canonical_names,
    check_has_unique_names,
    insert_local,
    substitute,
    uniquify_names,
)
from fedplug.ir.rewriting import Binding, Bindings, extract_nodes_consuming, transform_scoped
from fedplug.ir.scopes import NameSupply, all_names, check_references
from fedplug.ir.traversal import free_variables, transform_postorder, transform_preorder, walk

__all__ = [
    "Binding",
    "Bindings",
    "Block",
    "Call",
    "Compiled",
    "Data",
    "Intrinsic",
    "Lambda",
    "Literal",
    "NameSupply",
    "Node",
    "NonuniqueNameError",
    "Placement",
    "Reference",
    "Selection",
    "Struct",
    "all_names",
    "called_uri",
    "canonical_names",
    "check_has_unique_names",
    "check_references",
    "does_work",
    "element",
    "extract_nodes_consuming",
    "free_variables",
    "function",
    "inline",
    "insert_local",
    "is_work",
    "let",
    "prune_locals",
    "substitute",
    "transform_postorder",
    "transform_preorder",
    "transform_scoped",
    "trees_equal",
    "uniquify_names",
    "walk",
    "widen",
]

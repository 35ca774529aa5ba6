"""Values as programs hold them, and the way between those and Python's."""

from fedplug.values.conversion import Stream, StreamError, from_python, infer_type, to_python
from fedplug.values.references import ClientReference, resolved
from fedplug.values.representation import (
    PerClient,
    concatenate,
    flatten,
    in_containers,
    stack,
    unflatten,
    unstack,
)
from fedplug.values.rows import Nested, Zipped, as_nested, as_zipped, offsets_of
from fedplug.values.tensors import Array, converts, to_array

__all__ = [
    "Array",
    "ClientReference",
    "Nested",
    "PerClient",
    "Stream",
    "StreamError",
    "Zipped",
    "as_nested",
    "as_zipped",
    "concatenate",
    "converts",
    "flatten",
    "from_python",
    "in_containers",
    "infer_type",
    "offsets_of",
    "resolved",
    "stack",
    "to_array",
    "to_python",
    "unflatten",
    "unstack",
]

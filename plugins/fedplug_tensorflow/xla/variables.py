"""A payload's private variables. Each is replaced by the value that it has when it is read."""

from collections.abc import Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug.extend import CannotStageError

from . import guards, lists, padding
from .algebra import term
from .terms import Term, constant


@attrs.define(eq=False)
class Variable:
    # The depth of the loop or branch that made it. A deeper one may only read it.
    depth: int
    value: Term | None = None


def apply(
    op: str, inputs: Sequence[Any], settings: dict[str, Any], depth: int, flags: list[Term]
) -> list[Term]:
    """Returns the outputs of an op on a variable, and adds its checks to `flags`."""
    variable, *rest = inputs
    value, writable = variable.value, variable.depth == depth
    match op, list(map(padding.as_data, rest)):
        case "ReadVariableOp", [] if value:
            return [value]
        case "ResourceGather", [index] if value and not settings["batch_dims"]:
            flags += guards.flags("GatherV2", [value, index, constant(0)], {})
            return [lists.row(value, index)]
        case "AssignVariableOp", [new] if writable and not settings["validate_shape"]:
            variable.value = new
        case "AssignAddVariableOp", [change] if writable and value and _alike(value, change):
            variable.value = term("AddV2", value, change)
        case "AssignSubVariableOp", [change] if writable and value and _alike(value, change):
            variable.value = term("Sub", value, change)
        case "ResourceScatterAdd", [index, change] if writable and value and not index.shape:
            flags += guards.flags("GatherV2", [value, index, constant(0)], {})
            total = term("AddV2", lists.row(value, index), change)
            variable.value = lists.with_row(value, term("Cast", index, DstT=tf.int32), total)
        case _:
            raise CannotStageError(f"the op {op} uses a variable in a way that is kept off XLA")
    return []


def _alike(first: Term, second: Term) -> bool:
    return (first.shape, first.single.shape) == (second.shape, second.single.shape)

"""What crosses between the server and each client, as far as types tell."""

import math
from collections.abc import Iterator

import attrs

from fedplug import ir
from fedplug.compiler.lowering import lower, lowering_of
from fedplug.ir.flow import Flow, operation, placed_at, reads
from fedplug.registry import Registry
from fedplug.registry.records import Lowering
from fedplug.types import (
    CLIENTS,
    SERVER,
    STRING,
    FederatedType,
    FunctionType,
    Type,
    contains,
    is_static,
    leaves,
    tensor_leaves,
)


@attrs.frozen
class Transfer:
    """A value that each client receives or sends."""

    operation: str
    type: Type

    @property
    def bytes(self) -> int:
        """The size of the parts whose size the type fixes."""
        fixed = [tensor_leaves(leaf)[0] for leaf in leaves(self.type) if _has_size(leaf)]
        return sum(math.prod(n or 0 for n in t.shape or ()) * t.dtype.itemsize for t in fixed)

    @property
    def exact(self) -> bool:
        """Whether that is all of it. Strings, sequences and unknown sizes depend on the data."""
        return all(map(_has_size, leaves(self.type)))


def _has_size(leaf: Type) -> bool:
    return is_static(leaf) and tensor_leaves(leaf)[0].dtype != STRING


def traffic(node: ir.Node, plugins: Registry) -> tuple[list[Transfer], list[Transfer]]:
    """Returns what each client receives in a call of `node`, and what it sends."""
    received: list[Transfer] = []
    sent: list[Transfer] = []
    delivered: set[ir.Node] = set()
    for step in Flow(portable(node, plugins)).steps.values():
        if not isinstance(step, ir.Call):
            continue
        name, given = operation(step), step.argument and step.argument.type_signature
        held = placed_at(given, CLIENTS) if given else []
        made = placed_at(step.type_signature, CLIENTS)
        takes_from_server = bool(given and placed_at(given, SERVER))
        if takes_from_server or placed_at(step.type_signature, SERVER):
            sent += (Transfer(name, spec.member) for spec in held)
        if takes_from_server:
            received += (Transfer(name, spec.member) for spec in made)
        elif made:
            for part in _unplaced(step):
                if part not in delivered:
                    delivered.add(part)
                    received.append(Transfer(name, part.type_signature))
    return [t for t in received if leaves(t.type)], [t for t in sent if leaves(t.type)]


def _unplaced(step: ir.Node) -> Iterator[ir.Node]:
    """The server holds unplaced values, so clients must be sent those that their work reads."""
    for _, part in reads(step):
        if not contains(part.type_signature, (FederatedType, FunctionType)):
            yield part


def portable(node: ir.Node, plugins: Registry) -> ir.Node:
    """Opens up natively run intrinsics too: a stage's type hides what stays at its clients."""

    def expand(part: ir.Node) -> ir.Node:
        if isinstance(part, ir.Intrinsic) and contains(part.type_signature, FederatedType):
            body = plugins.intrinsics[part.uri].body
            if isinstance(body, Lowering):
                return lower(lowering_of(part, body, plugins))
        return part

    return ir.transform_postorder(node, expand)

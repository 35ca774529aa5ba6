"""Turns a struct of placed values into a placed struct."""

import functools
from typing import Any

import attrs

from fedplug import CLIENTS, SERVER, FederatedType, StructType, Type, Value, to_value, values
from fedplug.extend import CallContext, coerce, current_trace
from fedplug.types import AbstractType, PlacementLiteral, leaves
from fedplug_intrinsics.primitives import primitive


def _members(spec: Type, placement: PlacementLiteral) -> Type:
    if isinstance(spec, StructType):
        return spec.with_children(_members(element, placement) for element in spec)
    if not isinstance(spec, FederatedType) or spec.placement is not placement:
        raise TypeError(f"Every element should be placed at {placement}, but one has type {spec}.")
    return spec.member


def _zipped(placement: PlacementLiteral, spec: Type) -> Type:
    return FederatedType(_members(spec, placement), placement)


@attrs.frozen
class _Assemble:
    spec: Type

    def __call__(self, *members: Any) -> Any:
        return values.unflatten(members, self.spec)


@primitive("federated_zip_at_clients", functools.partial(_zipped, CLIENTS))
async def _zip_at_clients(context: CallContext, struct: Any) -> Any:
    """Groups each client's values."""
    spec = context.parameter_type
    parts = values.flatten(struct, spec)
    if not any(isinstance(part, values.PerClient) for part in parts):
        return struct
    members = [leaf.children()[0] for leaf in leaves(spec)]
    handles = [
        await context.clients.handle(*pair, load=False) for pair in zip(parts, members, strict=True)
    ]
    return values.PerClient(await context.clients.strategy.map(_Assemble(spec), *handles))


def _already_grouped(context: CallContext, struct: Any) -> Any:
    """Groups values of which there is only one copy."""
    return struct


_zip_at_server = primitive("federated_zip_at_server", functools.partial(_zipped, SERVER))(
    _already_grouped
)
# `federated_zip` forgets that all clients have the same result, and this does not.
zip_all_equal = primitive("federated_zip_all_equal", "<T@CLIENTS,U@CLIENTS> -> <T,U>@CLIENTS")(
    _already_grouped
)


def federated_zip(value: Any) -> Value:
    """Turns a struct, of any depth, of values at one placement into a struct at that placement."""
    current_trace("`federated_zip`")
    struct = to_value(value)
    spec = struct.type_signature
    if not isinstance(spec, StructType):
        raise TypeError(f"federated_zip takes a struct of placed values, not {spec}.")
    if not leaves(spec):
        raise ValueError("federated_zip is only supported on nonempty tuples.")
    first = leaves(spec)[0]
    if not isinstance(first, FederatedType):
        raise TypeError(f"federated_zip takes placed values, but {spec} holds an unplaced {first}.")
    return (_zip_at_server if first.placement is SERVER else _zip_at_clients)(struct)


def placed(value: Any, what: str, member: Type | None = None) -> tuple[Value, FederatedType]:
    """Returns the operand `what` as one placed value, zipping it if need be, and its type."""
    current_trace(what)
    result = coerce(value, FederatedType(member or AbstractType("T"), CLIENTS))
    if not isinstance(result.type_signature, FederatedType):
        raise TypeError(
            f"{what} takes a value at CLIENTS or SERVER, but got {result.type_signature}. "
            "Place it with `federated_value`."
        )
    return result, result.type_signature

"""Builds calls of intrinsics, with the types that their signatures give."""

from fedplug import ir
from fedplug.registry import registry


def call_intrinsic(uri: str, *operands: ir.Node) -> ir.Call:
    """Returns the call of a registered intrinsic. Several operands are passed as one struct."""
    argument = ir.Struct(operands) if len(operands) > 1 else next(iter(operands), None)
    signature = registry().intrinsics[uri].signature
    try:
        spec = signature.instantiate(argument.type_signature if argument else None)
    except TypeError as error:
        raise type(error)(f"{uri}: {error}") from None
    return ir.Call(ir.Intrinsic(uri, spec), argument)

"""Replaces an intrinsic by its definition in terms of others."""

import functools
from typing import Any

from fedplug import ir
from fedplug.registry import Registry, registry
from fedplug.registry.records import Lowering, spread
from fedplug.tracing.arguments import Body
from fedplug.tracing.federated import trace_lambda
from fedplug.types import FunctionType

_MOST_NESTED_LOWERINGS = 50


@functools.lru_cache(maxsize=1024)
def lowering_of(node: ir.Intrinsic, lowering: Lowering, plugins: Registry) -> ir.Node:
    """Traces `lowering` at the type of `node`. The result has that type."""
    spec, function = node.type_signature, lowering.function

    def body(argument: Any = None) -> Any:
        if isinstance(spec, FunctionType):
            return function(*spread(function, plugins.intrinsics[node.uri].signature, argument))
        return function(spec)

    body.__name__ = node.uri.rpartition("/")[2]
    with plugins.activate():
        parameter = spec.parameter if isinstance(spec, FunctionType) else None
        traced = trace_lambda(Body(body, parameter))
    lowered = traced if isinstance(spec, FunctionType) else traced.result
    owner = plugins.intrinsics.owner(node.uri)
    spec.check_assignable_from(lowered.type_signature, f"the lowering of {node.uri} by {owner}")
    return ir.widen(lowered, spec)


def lower(node: ir.Node) -> ir.Node:
    """Returns `node` without the intrinsics that this deployment runs through their lowerings."""
    return _lower(node, registry(), ())


def _lower(root: ir.Node, plugins: Registry, within: tuple[str, ...]) -> ir.Node:
    lowered: dict[ir.Node, ir.Node] = {}

    def replace(node: ir.Node) -> ir.Node:
        if not (isinstance(node, ir.Intrinsic) and node.uri in plugins.intrinsics):
            return node
        if not isinstance(how := plugins.find(node.uri), Lowering):
            return node
        if len(within) > _MOST_NESTED_LOWERINGS:
            owner = plugins.intrinsics.owner(node.uri)
            raise ValueError(f"The lowering of {node.uri!r} by {owner} leads back to itself.")
        if node not in lowered:
            lowered[node] = _lower(lowering_of(node, how, plugins), plugins, (*within, node.uri))
        return lowered[node]

    return ir.transform_postorder(root, replace)

"""The pass `strip-placement`."""

from collections.abc import Callable, Iterator

from fedplug import FederatedType, FunctionType, Type, ir
from fedplug.extend import lower
from fedplug.types import PlacementLiteral, contains, without_placements
from fedplug_passes.registration import pack
from fedplug_passes.uris import MAPS

_PLACES = ("clients", "server")
# What each intrinsic does with its argument, once nothing is placed.
_LOCAL: dict[str, Callable[[ir.Node], ir.Node]] = {
    **dict.fromkeys(MAPS, lambda pair: ir.Call(ir.element(pair, 0), ir.element(pair, 1))),
    **{f"federated_eval_at_{place}": ir.Call for place in _PLACES},
    **{f"federated_value_at_{place}": lambda value: value for place in _PLACES},
    **{f"federated_zip_at_{place}": lambda value: value for place in _PLACES},
    "federated_zip_all_equal": lambda pair: pair,
}


@pack.compiler_pass("strip-placement", phase="optimize", changes_type=True)
def strip_placement(node: ir.Node) -> ir.Node:
    """Turns code that stays at one placement into local code on the members."""
    _check_one_placement(node)
    lowered = ir.transform_postorder(node, _lower_if_placed)
    _check_one_placement(lowered)
    stand_ins: dict[int, tuple[ir.Node, str]] = {}

    def strip(part: ir.Node) -> ir.Node:
        match part:
            case ir.Call(function=function, argument=ir.Struct() | ir.Reference() as argument):
                if id(function) in stand_ins:
                    local = _LOCAL[stand_ins[id(function)][1]](argument)
                    return ir.widen(local, part.type_signature)
            case ir.Lambda(parameter_type=Type() as spec) if contains(spec, FederatedType):
                return ir.Lambda(part.parameter_name, without_placements(spec), part.result)
            case _ if part.children or not contains(part.type_signature, FederatedType):
                pass
            case ir.Reference() | ir.Data():
                return type(part)(part.arguments()[0], without_placements(part.type_signature))
            case ir.Intrinsic(uri=uri, type_signature=FunctionType() as placed) if uri in _LOCAL:
                parameter, result = without_placements(placed).children()
                stand_in = ir.function(parameter, lambda arg: ir.widen(_LOCAL[uri](arg), result))
                stand_ins[id(stand_in)] = stand_in, uri
                return stand_in
            case _:
                raise ValueError(f"{part} of type {part.type_signature} has no local form.")
        return part

    return ir.transform_postorder(lowered, strip)


def _lower_if_placed(node: ir.Node) -> ir.Node:
    if isinstance(node, ir.Intrinsic) and node.uri not in _LOCAL:
        return lower(node) if contains(node.type_signature, FederatedType) else node
    return node


def _check_one_placement(node: ir.Node) -> None:
    types = {part.type_signature for part in ir.walk(node)}
    found = sorted({str(placement) for spec in types for placement in _placements(spec)})
    if len(found) > 1:
        raise ValueError(
            f"Code with multiple different placements, {' and '.join(found)}, cannot be made local."
        )


def _placements(spec: Type) -> Iterator[PlacementLiteral]:
    if isinstance(spec, FederatedType):
        yield spec.placement
    for child in spec.children():
        yield from _placements(child)

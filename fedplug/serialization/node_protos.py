"""Nodes as messages."""

from collections.abc import Callable

from google.protobuf.message import DecodeError, Message

from fedplug import ir
from fedplug.ir.limits import check_size
from fedplug.ir.nodes import require_node
from fedplug.ir.traversal import depth
from fedplug.serialization import computation_pb2 as pb
from fedplug.serialization.type_protos import read_array, read_type, write_array, write_type
from fedplug.types import FunctionType, PlacementLiteral, Type

# Backends whose payload is a message with an arm of its own.
_ARMS = ("tensorflow", "xla")
# Protobuf reads 100 levels of messages, and a node takes at least two.
_MOST_DEPTH = 50
FORMAT_VERSION = 1


def to_proto(node: ir.Node) -> pb.Computation:
    """Returns `node` as a message. A tree too deep for protobuf is first inlined into blocks."""
    require_node(node, "the program")
    if proto := _readable(node) or _readable(ir.inline(node)):
        return proto
    raise ValueError("The program's structs or functions are nested too deeply to be saved.")


def _readable(node: ir.Node) -> pb.Computation | None:
    if depth(node) > _MOST_DEPTH:
        return None
    check_size(node)
    proto = pb.Computation()
    _write(node, proto)
    try:
        return pb.Computation.FromString(proto.SerializeToString())
    except DecodeError:
        return None


def _write(node: ir.Node, out: pb.Computation) -> None:
    write_type(node.type_signature, out.type)
    match node:
        case ir.Reference():
            out.reference.name = node.name
        case ir.Intrinsic():
            out.intrinsic.uri = node.uri
        case ir.Data():
            out.data.uri = node.uri
        case ir.Placement():
            out.placement.uri = node.literal.value
        case ir.Literal():
            write_array(node.value, out.literal.value)
        case ir.Compiled(content=bytes(content)) if node.backend in _ARMS:
            getattr(out, node.backend).SetInParent()
            getattr(out, node.backend).MergeFromString(content)
        case ir.Compiled(content=bytes(content)):
            out.payload.backend, out.payload.content = node.backend, content
        case ir.Compiled():
            raise TypeError(
                f"{node.name or 'A function'} cannot be saved: the {node.backend} backend keeps "
                "it as a live object. Write it as traced code, with no callbacks."
            )
        case ir.Lambda():
            function = getattr(out, "lambda")
            function.parameter_name = node.parameter_name or ""
            _write(node.result, function.result)
        case ir.Block():
            for name, value in node.locals:
                _write(value, out.block.local.add(name=name).value)
            _write(node.result, out.block.result)
        case ir.Call():
            _write(node.function, out.call.function)
            if node.argument is not None:
                _write(node.argument, out.call.argument)
        case ir.Struct():
            out.struct.SetInParent()
            for label, element in node.elements:
                _write(element, out.struct.element.add(name=label).value)
        case ir.Selection():
            _write(node.source, out.selection.source)
            out.selection.index = node.index


def from_proto(proto: pb.Computation) -> ir.Node:
    """Returns the node in a message. Its size is checked, and its URIs and references are not."""
    if not isinstance(proto, pb.Computation):
        raise TypeError(f"Expected a Computation message, but got {type(proto).__name__}.")
    if proto.format_version > FORMAT_VERSION:
        raise ValueError(
            f"The program has format version {proto.format_version}, and this fedplug reads up to "
            f"{FORMAT_VERSION}. Upgrade fedplug."
        )
    node = _Reader().read(proto)
    check_size(node)
    return node


class _Reader:
    def __init__(self) -> None:
        # Most types recur, and one object for each is quicker to read and to compare.
        self._types: dict[bytes, Type] = {}
        self._depth = 0

    def read(self, proto: pb.Computation) -> ir.Node:
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise ValueError(f"The program is nested too deeply: the limit is {_MOST_DEPTH} nodes.")
        if (key := proto.type.SerializeToString()) not in self._types:
            self._types[key] = read_type(proto.type)
        node = _node(proto, self._types[key], self.read)
        self._depth -= 1
        return node


def _node(proto: pb.Computation, spec: Type, read: Callable[[pb.Computation], ir.Node]) -> ir.Node:
    node: ir.Node
    match arm := proto.WhichOneof("computation"):
        case "reference":
            return ir.Reference(proto.reference.name, spec)
        case "intrinsic":
            return ir.Intrinsic(proto.intrinsic.uri, spec)
        case "data":
            return ir.Data(proto.data.uri, spec)
        case "literal":
            return ir.Literal(read_array(proto.literal.value), spec)
        case "payload":
            return ir.Compiled(proto.payload.backend, proto.payload.content, spec)
        case str() if arm in _ARMS:
            content: Message = getattr(proto, arm)
            return ir.Compiled(arm, content.SerializeToString(deterministic=True), spec)
        case "placement":
            node = ir.Placement(PlacementLiteral(proto.placement.uri))
        case "lambda" if isinstance(spec, FunctionType):
            function = getattr(proto, "lambda")
            node = ir.Lambda(function.parameter_name, spec.parameter, read(function.result))
        case "block":
            bound = [(local.name, read(local.value)) for local in proto.block.local]
            node = ir.Block(bound, read(proto.block.result))
        case "call":
            argument = read(proto.call.argument) if proto.call.HasField("argument") else None
            node = ir.Call(read(proto.call.function), argument)
        case "struct":
            node = ir.Struct((item.name, read(item.value)) for item in proto.struct.element)
        case "selection":
            node = ir.Selection(read(proto.selection.source), index=proto.selection.index)
        case _:
            raise TypeError(
                f"The message holds no computation of its type, {spec}. "
                "It is damaged, or from a newer fedplug."
            )
    return ir.widen(node, spec)

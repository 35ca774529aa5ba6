"""Types and arrays as messages."""

import functools

import numpy as np

from fedplug.ir.limits import MOST_DEPTH
from fedplug.serialization import computation_pb2 as pb
from fedplug.types import (
    STRING,
    AbstractType,
    FederatedType,
    FunctionType,
    PlacementLiteral,
    PlacementType,
    SequenceType,
    StructType,
    TensorType,
    Type,
    dtype_name,
    to_type,
)
from fedplug.types.dtypes import DType, named_dtype
from fedplug.values import Array

# The dtypes whose lists hold their bits as another dtype.
_LISTED_AS = {
    "float16": np.uint16,
    "bfloat16": np.uint16,
    "complex64": np.float32,
    "complex128": np.float64,
}
_CHUNK = 2**16


def _dtype_number(dtype: DType) -> pb.DataType:
    number: pb.DataType = getattr(pb, f"DT_{dtype_name(dtype).upper()}")
    return number


def _read_dtype(number: int) -> DType:
    if number == pb.DT_INVALID or number not in pb.DataType.values():
        raise TypeError(f"The message has an unknown dtype, number {number}.")
    return named_dtype(pb.DataType.Name(number).removeprefix("DT_").lower())


def serialize_type(spec: Type) -> pb.Type:
    """Returns a type as a message. Python containers are left out."""
    proto = pb.Type()
    write_type(to_type(spec), proto)
    return proto


def deserialize_type(proto: pb.Type) -> Type:
    """Returns the type in a message."""
    if not isinstance(proto, pb.Type):
        raise TypeError(f"Expected a Type message, but got {type(proto).__name__}.")
    return read_type(proto)


def write_type(spec: Type, out: pb.Type) -> None:
    """Fills the empty message `out`."""
    match spec:
        case TensorType():
            out.tensor.dtype = _dtype_number(spec.dtype)
            out.tensor.unknown_rank = spec.shape is None
            out.tensor.dims.extend(-1 if size is None else size for size in spec.shape or ())
        case StructType():
            out.struct.SetInParent()
            for name, element in spec.items():
                write_type(element, out.struct.element.add(name=name).value)
        case SequenceType():
            write_type(spec.element, out.sequence.element)
        case FunctionType():
            if spec.parameter is not None:
                write_type(spec.parameter, out.function.parameter)
            write_type(spec.result, out.function.result)
        case FederatedType():
            out.federated.placement.value.uri = spec.placement.value
            out.federated.all_equal = spec.all_equal
            write_type(spec.member, out.federated.member)
        case AbstractType():
            out.abstract.label = spec.label
        case PlacementType():
            out.placement.SetInParent()


def read_type(proto: pb.Type, depth: int = 1) -> Type:
    """Returns the type in a message."""
    if depth > MOST_DEPTH:
        raise ValueError(f"A type is nested too deeply: the limit is {MOST_DEPTH} levels.")
    read = functools.partial(read_type, depth=depth + 1)
    match proto.WhichOneof("type"):
        case "tensor":
            shape = [None if size == -1 else size for size in proto.tensor.dims]
            dtype = _read_dtype(proto.tensor.dtype)
            return TensorType(dtype, None if proto.tensor.unknown_rank else shape)
        case "struct":
            return StructType((item.name, read(item.value)) for item in proto.struct.element)
        case "sequence":
            return SequenceType(read(proto.sequence.element))
        case "function":
            function = proto.function
            parameter = read(function.parameter) if function.HasField("parameter") else None
            return FunctionType(parameter, read(function.result))
        case "federated":
            placed = proto.federated
            placement = PlacementLiteral(placed.placement.value.uri)
            return FederatedType(read(placed.member), placement, placed.all_equal)
        case "abstract":
            return AbstractType(proto.abstract.label)
        case "placement":
            return PlacementType()
    raise TypeError("The message has no type.")


def write_array(array: Array, out: pb.Array) -> None:
    """Fills the empty message `out`."""
    name = dtype_name(array.dtype)
    out.dtype = _dtype_number(array.dtype)
    out.shape.dim.extend(array.shape)
    items = array.ravel().view(_LISTED_AS[name]) if name in _LISTED_AS else array.ravel()
    listed = getattr(out, f"{name}_list")
    listed.SetInParent()
    # As Python's objects, the elements take many times their own size.
    for start in range(0, len(items), _CHUNK):
        listed.value.extend(items[start : start + _CHUNK].tolist())


def read_array(proto: pb.Array) -> Array:
    """Returns the array in a message."""
    dtype = _read_dtype(proto.dtype)
    name = dtype_name(dtype)
    items = getattr(proto, f"{name}_list").value
    try:
        if dtype == STRING:
            flat = np.array(list(items), object)
        elif proto.HasField("content"):
            flat = np.frombuffer(proto.content, dtype)
        else:
            flat = np.fromiter(items, _LISTED_AS.get(name, dtype), len(items)).view(dtype)
        return flat.reshape(tuple(proto.shape.dim))
    except (OverflowError, ValueError) as error:
        raise ValueError(f"A literal of {name} is damaged: {error}.") from None

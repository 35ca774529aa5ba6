"""Hypothesis strategies for types and for their values."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fedplug as fp

DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 "
    "complex64 complex128 string"
).split()

shapes = st.none() | st.lists(st.none() | st.integers(0, 3), max_size=2)
tensor_types = st.builds(fp.TensorType, st.sampled_from(DTYPES), shapes)
_names = st.none() | st.sampled_from(["b", "a", "int32", "T", "x_1"])


def structs_of(types):
    pairs = st.lists(st.tuples(_names, types), max_size=3, unique_by=lambda p: p[0] or object())
    return pairs.map(fp.StructType)


plain_types = st.recursive(tensor_types, structs_of, max_leaves=4)
local_types = st.recursive(plain_types | plain_types.map(fp.SequenceType), structs_of, max_leaves=2)
_placed = st.builds(
    fp.FederatedType, local_types, st.sampled_from([fp.CLIENTS, fp.SERVER]), st.booleans()
)
data_types = st.recursive(local_types | _placed, structs_of, max_leaves=2)
any_types = st.recursive(
    data_types | st.just(fp.types.PlacementType()),
    lambda inner: structs_of(inner) | st.builds(fp.FunctionType, st.none() | inner, inner),
    max_leaves=3,
)


@st.composite
def tensors_of(draw, spec):
    sizes = draw(st.lists(st.none(), max_size=2)) if spec.shape is None else spec.shape
    shape = tuple(draw(st.integers(0, 2)) if size is None else size for size in sizes)
    if spec.dtype == fp.types.STRING:
        items = [draw(st.binary(max_size=2)) + b"\0" for _ in range(int(np.prod(shape)))]
        return np.array(items, object).reshape(shape)
    if spec.dtype.name == "bfloat16":
        return draw(arrays.arrays(np.float16, shape)).astype(spec.dtype)
    return draw(arrays.arrays(spec.dtype, shape))


def values_of(spec, clients=2):
    """Draws values in the containers that results have."""
    match spec:
        case fp.TensorType():
            return tensors_of(spec)
        case fp.StructType():
            elements = st.tuples(*(values_of(element, clients) for element in spec))
            named = len(spec) and all(spec.names)
            return elements.map(lambda e: dict(zip(spec.names, e, strict=True)) if named else e)
        case fp.SequenceType():
            return st.lists(values_of(spec.element), max_size=2)
        case fp.FederatedType(all_equal=True):
            return values_of(spec.member)
    return st.lists(values_of(spec.member), min_size=clients, max_size=clients)


def comparable(value):
    """Returns a value that `==` compares by containers, dtypes, shapes and elements."""
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(comparable, value))
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    return array.dtype.name, array.shape, repr(array.tolist())

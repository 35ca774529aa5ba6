from google.protobuf import any_pb2 as _any_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DT_INVALID: _ClassVar[DataType]
    DT_FLOAT32: _ClassVar[DataType]
    DT_FLOAT64: _ClassVar[DataType]
    DT_INT32: _ClassVar[DataType]
    DT_UINT8: _ClassVar[DataType]
    DT_INT16: _ClassVar[DataType]
    DT_INT8: _ClassVar[DataType]
    DT_STRING: _ClassVar[DataType]
    DT_COMPLEX64: _ClassVar[DataType]
    DT_INT64: _ClassVar[DataType]
    DT_BOOL: _ClassVar[DataType]
    DT_BFLOAT16: _ClassVar[DataType]
    DT_UINT16: _ClassVar[DataType]
    DT_COMPLEX128: _ClassVar[DataType]
    DT_FLOAT16: _ClassVar[DataType]
    DT_UINT32: _ClassVar[DataType]
    DT_UINT64: _ClassVar[DataType]
DT_INVALID: DataType
DT_FLOAT32: DataType
DT_FLOAT64: DataType
DT_INT32: DataType
DT_UINT8: DataType
DT_INT16: DataType
DT_INT8: DataType
DT_STRING: DataType
DT_COMPLEX64: DataType
DT_INT64: DataType
DT_BOOL: DataType
DT_BFLOAT16: DataType
DT_UINT16: DataType
DT_COMPLEX128: DataType
DT_FLOAT16: DataType
DT_UINT32: DataType
DT_UINT64: DataType

class Computation(_message.Message):
    __slots__ = ("type", "tensorflow", "intrinsic", "block", "reference", "call", "struct", "selection", "data", "placement", "xla", "literal", "payload", "format_version")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TENSORFLOW_FIELD_NUMBER: _ClassVar[int]
    INTRINSIC_FIELD_NUMBER: _ClassVar[int]
    LAMBDA_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    STRUCT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    XLA_FIELD_NUMBER: _ClassVar[int]
    LITERAL_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    type: Type
    tensorflow: TensorFlow
    intrinsic: Intrinsic
    block: Block
    reference: Reference
    call: Call
    struct: Struct
    selection: Selection
    data: Data
    placement: Placement
    xla: Xla
    literal: Literal
    payload: Payload
    format_version: int
    def __init__(self, type: _Optional[_Union[Type, _Mapping]] = ..., tensorflow: _Optional[_Union[TensorFlow, _Mapping]] = ..., intrinsic: _Optional[_Union[Intrinsic, _Mapping]] = ..., block: _Optional[_Union[Block, _Mapping]] = ..., reference: _Optional[_Union[Reference, _Mapping]] = ..., call: _Optional[_Union[Call, _Mapping]] = ..., struct: _Optional[_Union[Struct, _Mapping]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., data: _Optional[_Union[Data, _Mapping]] = ..., placement: _Optional[_Union[Placement, _Mapping]] = ..., xla: _Optional[_Union[Xla, _Mapping]] = ..., literal: _Optional[_Union[Literal, _Mapping]] = ..., payload: _Optional[_Union[Payload, _Mapping]] = ..., format_version: _Optional[int] = ..., **kwargs) -> None: ...

class Lambda(_message.Message):
    __slots__ = ("parameter_name", "result")
    PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    parameter_name: str
    result: Computation
    def __init__(self, parameter_name: _Optional[str] = ..., result: _Optional[_Union[Computation, _Mapping]] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("local", "result")
    class Local(_message.Message):
        __slots__ = ("name", "value")
        NAME_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        name: str
        value: Computation
        def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Computation, _Mapping]] = ...) -> None: ...
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    local: _containers.RepeatedCompositeFieldContainer[Block.Local]
    result: Computation
    def __init__(self, local: _Optional[_Iterable[_Union[Block.Local, _Mapping]]] = ..., result: _Optional[_Union[Computation, _Mapping]] = ...) -> None: ...

class Reference(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class Intrinsic(_message.Message):
    __slots__ = ("uri",)
    URI_FIELD_NUMBER: _ClassVar[int]
    uri: str
    def __init__(self, uri: _Optional[str] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("uri",)
    URI_FIELD_NUMBER: _ClassVar[int]
    uri: str
    def __init__(self, uri: _Optional[str] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("function", "argument")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENT_FIELD_NUMBER: _ClassVar[int]
    function: Computation
    argument: Computation
    def __init__(self, function: _Optional[_Union[Computation, _Mapping]] = ..., argument: _Optional[_Union[Computation, _Mapping]] = ...) -> None: ...

class Struct(_message.Message):
    __slots__ = ("element",)
    class Element(_message.Message):
        __slots__ = ("name", "value")
        NAME_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        name: str
        value: Computation
        def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Computation, _Mapping]] = ...) -> None: ...
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    element: _containers.RepeatedCompositeFieldContainer[Struct.Element]
    def __init__(self, element: _Optional[_Iterable[_Union[Struct.Element, _Mapping]]] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("source", "index")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    source: Computation
    index: int
    def __init__(self, source: _Optional[_Union[Computation, _Mapping]] = ..., index: _Optional[int] = ...) -> None: ...

class Literal(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: Array
    def __init__(self, value: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Data(_message.Message):
    __slots__ = ("uri", "content")
    URI_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    uri: str
    content: _any_pb2.Any
    def __init__(self, uri: _Optional[str] = ..., content: _Optional[_Union[_any_pb2.Any, _Mapping]] = ...) -> None: ...

class Payload(_message.Message):
    __slots__ = ("backend", "content")
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    backend: str
    content: bytes
    def __init__(self, backend: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...

class TensorFlow(_message.Message):
    __slots__ = ("graph_def", "parameter", "result", "initialize_op", "cache_key", "session_token_tensor_name")
    class Binding(_message.Message):
        __slots__ = ("struct", "tensor", "sequence")
        STRUCT_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        SEQUENCE_FIELD_NUMBER: _ClassVar[int]
        struct: TensorFlow.StructBinding
        tensor: TensorFlow.TensorBinding
        sequence: TensorFlow.SequenceBinding
        def __init__(self, struct: _Optional[_Union[TensorFlow.StructBinding, _Mapping]] = ..., tensor: _Optional[_Union[TensorFlow.TensorBinding, _Mapping]] = ..., sequence: _Optional[_Union[TensorFlow.SequenceBinding, _Mapping]] = ...) -> None: ...
    class StructBinding(_message.Message):
        __slots__ = ("element",)
        ELEMENT_FIELD_NUMBER: _ClassVar[int]
        element: _containers.RepeatedCompositeFieldContainer[TensorFlow.Binding]
        def __init__(self, element: _Optional[_Iterable[_Union[TensorFlow.Binding, _Mapping]]] = ...) -> None: ...
    class TensorBinding(_message.Message):
        __slots__ = ("tensor_name",)
        TENSOR_NAME_FIELD_NUMBER: _ClassVar[int]
        tensor_name: str
        def __init__(self, tensor_name: _Optional[str] = ...) -> None: ...
    class SequenceBinding(_message.Message):
        __slots__ = ("variant_tensor_name", "graph_def_tensor_name")
        VARIANT_TENSOR_NAME_FIELD_NUMBER: _ClassVar[int]
        GRAPH_DEF_TENSOR_NAME_FIELD_NUMBER: _ClassVar[int]
        variant_tensor_name: str
        graph_def_tensor_name: str
        def __init__(self, variant_tensor_name: _Optional[str] = ..., graph_def_tensor_name: _Optional[str] = ...) -> None: ...
    class CacheKey(_message.Message):
        __slots__ = ("id",)
        ID_FIELD_NUMBER: _ClassVar[int]
        id: int
        def __init__(self, id: _Optional[int] = ...) -> None: ...
    GRAPH_DEF_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    INITIALIZE_OP_FIELD_NUMBER: _ClassVar[int]
    CACHE_KEY_FIELD_NUMBER: _ClassVar[int]
    SESSION_TOKEN_TENSOR_NAME_FIELD_NUMBER: _ClassVar[int]
    graph_def: _any_pb2.Any
    parameter: TensorFlow.Binding
    result: TensorFlow.Binding
    initialize_op: str
    cache_key: TensorFlow.CacheKey
    session_token_tensor_name: str
    def __init__(self, graph_def: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., parameter: _Optional[_Union[TensorFlow.Binding, _Mapping]] = ..., result: _Optional[_Union[TensorFlow.Binding, _Mapping]] = ..., initialize_op: _Optional[str] = ..., cache_key: _Optional[_Union[TensorFlow.CacheKey, _Mapping]] = ..., session_token_tensor_name: _Optional[str] = ...) -> None: ...

class Xla(_message.Message):
    __slots__ = ("hlo_module", "parameter", "result")
    class Binding(_message.Message):
        __slots__ = ("struct", "tensor")
        STRUCT_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        struct: Xla.StructBinding
        tensor: Xla.TensorBinding
        def __init__(self, struct: _Optional[_Union[Xla.StructBinding, _Mapping]] = ..., tensor: _Optional[_Union[Xla.TensorBinding, _Mapping]] = ...) -> None: ...
    class StructBinding(_message.Message):
        __slots__ = ("element",)
        ELEMENT_FIELD_NUMBER: _ClassVar[int]
        element: _containers.RepeatedCompositeFieldContainer[Xla.Binding]
        def __init__(self, element: _Optional[_Iterable[_Union[Xla.Binding, _Mapping]]] = ...) -> None: ...
    class TensorBinding(_message.Message):
        __slots__ = ("index",)
        INDEX_FIELD_NUMBER: _ClassVar[int]
        index: int
        def __init__(self, index: _Optional[int] = ...) -> None: ...
    HLO_MODULE_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    hlo_module: _any_pb2.Any
    parameter: Xla.Binding
    result: Xla.Binding
    def __init__(self, hlo_module: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., parameter: _Optional[_Union[Xla.Binding, _Mapping]] = ..., result: _Optional[_Union[Xla.Binding, _Mapping]] = ...) -> None: ...

class Type(_message.Message):
    __slots__ = ("function", "struct", "sequence", "tensor", "abstract", "placement", "federated")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    STRUCT_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    ABSTRACT_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    FEDERATED_FIELD_NUMBER: _ClassVar[int]
    function: FunctionType
    struct: StructType
    sequence: SequenceType
    tensor: TensorType
    abstract: AbstractType
    placement: PlacementType
    federated: FederatedType
    def __init__(self, function: _Optional[_Union[FunctionType, _Mapping]] = ..., struct: _Optional[_Union[StructType, _Mapping]] = ..., sequence: _Optional[_Union[SequenceType, _Mapping]] = ..., tensor: _Optional[_Union[TensorType, _Mapping]] = ..., abstract: _Optional[_Union[AbstractType, _Mapping]] = ..., placement: _Optional[_Union[PlacementType, _Mapping]] = ..., federated: _Optional[_Union[FederatedType, _Mapping]] = ...) -> None: ...

class FunctionType(_message.Message):
    __slots__ = ("parameter", "result")
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    parameter: Type
    result: Type
    def __init__(self, parameter: _Optional[_Union[Type, _Mapping]] = ..., result: _Optional[_Union[Type, _Mapping]] = ...) -> None: ...

class StructType(_message.Message):
    __slots__ = ("element",)
    class Element(_message.Message):
        __slots__ = ("name", "value")
        NAME_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        name: str
        value: Type
        def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Type, _Mapping]] = ...) -> None: ...
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    element: _containers.RepeatedCompositeFieldContainer[StructType.Element]
    def __init__(self, element: _Optional[_Iterable[_Union[StructType.Element, _Mapping]]] = ...) -> None: ...

class SequenceType(_message.Message):
    __slots__ = ("element",)
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    element: Type
    def __init__(self, element: _Optional[_Union[Type, _Mapping]] = ...) -> None: ...

class TensorType(_message.Message):
    __slots__ = ("dtype", "dims", "unknown_rank")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    DIMS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_RANK_FIELD_NUMBER: _ClassVar[int]
    dtype: DataType
    dims: _containers.RepeatedScalarFieldContainer[int]
    unknown_rank: bool
    def __init__(self, dtype: _Optional[_Union[DataType, str]] = ..., dims: _Optional[_Iterable[int]] = ..., unknown_rank: bool = ...) -> None: ...

class AbstractType(_message.Message):
    __slots__ = ("label",)
    LABEL_FIELD_NUMBER: _ClassVar[int]
    label: str
    def __init__(self, label: _Optional[str] = ...) -> None: ...

class PlacementLabel(_message.Message):
    __slots__ = ("label",)
    LABEL_FIELD_NUMBER: _ClassVar[int]
    label: str
    def __init__(self, label: _Optional[str] = ...) -> None: ...

class PlacementType(_message.Message):
    __slots__ = ("instance_label",)
    INSTANCE_LABEL_FIELD_NUMBER: _ClassVar[int]
    instance_label: PlacementLabel
    def __init__(self, instance_label: _Optional[_Union[PlacementLabel, _Mapping]] = ...) -> None: ...

class FederatedType(_message.Message):
    __slots__ = ("placement", "all_equal", "member")
    class PlacementSpec(_message.Message):
        __slots__ = ("label", "value")
        LABEL_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        label: PlacementLabel
        value: Placement
        def __init__(self, label: _Optional[_Union[PlacementLabel, _Mapping]] = ..., value: _Optional[_Union[Placement, _Mapping]] = ...) -> None: ...
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    ALL_EQUAL_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    placement: FederatedType.PlacementSpec
    all_equal: bool
    member: Type
    def __init__(self, placement: _Optional[_Union[FederatedType.PlacementSpec, _Mapping]] = ..., all_equal: bool = ..., member: _Optional[_Union[Type, _Mapping]] = ...) -> None: ...

class Array(_message.Message):
    __slots__ = ("dtype", "shape", "content", "bool_list", "int8_list", "int16_list", "int32_list", "int64_list", "uint8_list", "uint16_list", "uint32_list", "uint64_list", "float16_list", "bfloat16_list", "float32_list", "float64_list", "complex64_list", "complex128_list", "string_list")
    class Shape(_message.Message):
        __slots__ = ("dim", "unknown_rank")
        DIM_FIELD_NUMBER: _ClassVar[int]
        UNKNOWN_RANK_FIELD_NUMBER: _ClassVar[int]
        dim: _containers.RepeatedScalarFieldContainer[int]
        unknown_rank: bool
        def __init__(self, dim: _Optional[_Iterable[int]] = ..., unknown_rank: bool = ...) -> None: ...
    class BoolList(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[bool]
        def __init__(self, value: _Optional[_Iterable[bool]] = ...) -> None: ...
    class Int32List(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, value: _Optional[_Iterable[int]] = ...) -> None: ...
    class Int64List(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, value: _Optional[_Iterable[int]] = ...) -> None: ...
    class Uint32List(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, value: _Optional[_Iterable[int]] = ...) -> None: ...
    class Uint64List(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, value: _Optional[_Iterable[int]] = ...) -> None: ...
    class FloatList(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, value: _Optional[_Iterable[float]] = ...) -> None: ...
    class DoubleList(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, value: _Optional[_Iterable[float]] = ...) -> None: ...
    class BytesList(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, value: _Optional[_Iterable[bytes]] = ...) -> None: ...
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    BOOL_LIST_FIELD_NUMBER: _ClassVar[int]
    INT8_LIST_FIELD_NUMBER: _ClassVar[int]
    INT16_LIST_FIELD_NUMBER: _ClassVar[int]
    INT32_LIST_FIELD_NUMBER: _ClassVar[int]
    INT64_LIST_FIELD_NUMBER: _ClassVar[int]
    UINT8_LIST_FIELD_NUMBER: _ClassVar[int]
    UINT16_LIST_FIELD_NUMBER: _ClassVar[int]
    UINT32_LIST_FIELD_NUMBER: _ClassVar[int]
    UINT64_LIST_FIELD_NUMBER: _ClassVar[int]
    FLOAT16_LIST_FIELD_NUMBER: _ClassVar[int]
    BFLOAT16_LIST_FIELD_NUMBER: _ClassVar[int]
    FLOAT32_LIST_FIELD_NUMBER: _ClassVar[int]
    FLOAT64_LIST_FIELD_NUMBER: _ClassVar[int]
    COMPLEX64_LIST_FIELD_NUMBER: _ClassVar[int]
    COMPLEX128_LIST_FIELD_NUMBER: _ClassVar[int]
    STRING_LIST_FIELD_NUMBER: _ClassVar[int]
    dtype: DataType
    shape: Array.Shape
    content: bytes
    bool_list: Array.BoolList
    int8_list: Array.Int32List
    int16_list: Array.Int32List
    int32_list: Array.Int32List
    int64_list: Array.Int64List
    uint8_list: Array.Int32List
    uint16_list: Array.Int32List
    uint32_list: Array.Uint32List
    uint64_list: Array.Uint64List
    float16_list: Array.Int32List
    bfloat16_list: Array.Int32List
    float32_list: Array.FloatList
    float64_list: Array.DoubleList
    complex64_list: Array.FloatList
    complex128_list: Array.DoubleList
    string_list: Array.BytesList
    def __init__(self, dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Union[Array.Shape, _Mapping]] = ..., content: _Optional[bytes] = ..., bool_list: _Optional[_Union[Array.BoolList, _Mapping]] = ..., int8_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., int16_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., int32_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., int64_list: _Optional[_Union[Array.Int64List, _Mapping]] = ..., uint8_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., uint16_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., uint32_list: _Optional[_Union[Array.Uint32List, _Mapping]] = ..., uint64_list: _Optional[_Union[Array.Uint64List, _Mapping]] = ..., float16_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., bfloat16_list: _Optional[_Union[Array.Int32List, _Mapping]] = ..., float32_list: _Optional[_Union[Array.FloatList, _Mapping]] = ..., float64_list: _Optional[_Union[Array.DoubleList, _Mapping]] = ..., complex64_list: _Optional[_Union[Array.FloatList, _Mapping]] = ..., complex128_list: _Optional[_Union[Array.DoubleList, _Mapping]] = ..., string_list: _Optional[_Union[Array.BytesList, _Mapping]] = ...) -> None: ...

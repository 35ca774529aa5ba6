"""Decides whether XLA would run a graph exactly as TensorFlow's own kernels do, and only once.

XLA compiles anew for each value of an input that it needs as a constant, and it ignores checks: a
bad index is clamped, a bad label gives NaN, a NaN is lost, and an assertion is dropped. So only
listed ops are compiled, and each check comes back as a flag that the caller tests.
"""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from fedplug.extend import CannotStageError

# A gather of this name reads the shard's own buffers, at indices that are known to be good.
TRUSTED_GATHER = "fedplug_take"

_SHAPE_OPS = frozenset(["Rank", "Shape", "ShapeN", "Size"])
_PLAIN_OPS = _SHAPE_OPS | frozenset(
    """
    Abs Acos Acosh Add AddN AddV2 Asin Asinh Assert Atan Atan2 Atanh BatchMatMulV2 BatchMatMulV3
    BiasAdd BiasAddGrad Bitcast BitwiseAnd BitwiseOr BitwiseXor Cast Ceil ClipByValue Const Cos Cosh
    Div DivNoNan Einsum Elu EluGrad EnsureShape Equal Erf Erfc Exp Expm1 Floor FloorDiv FloorMod
    Greater GreaterEqual Identity IdentityN Inv Invert IsFinite IsInf IsNan L2Loss LeakyRelu
    LeakyReluGrad LeftShift Less LessEqual Log Log1p LogSoftmax LogicalAnd LogicalNot LogicalOr
    MatMul Maximum Minimum Mul MulNoNan Neg NoOp NotEqual OnesLike Pack Placeholder Pow
    PreventGradient RealDiv Reciprocal ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad RightShift Rint
    Round Rsqrt RsqrtGrad Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh Snapshot
    Softmax SoftmaxCrossEntropyWithLogits Softplus SoftplusGrad Softsign SoftsignGrad
    SparseSoftmaxCrossEntropyWithLogits Sqrt SqrtGrad Square SquaredDifference Squeeze StopGradient
    Sub Tan Tanh TanhGrad Unpack Xdivy Xlog1py Xlogy ZerosLike
    """.split()
)
# XLA's minimum and maximum on the CPU may drop a NaN.
_ORDERING_OPS = frozenset("ArgMax ArgMin ClipByValue Max Maximum Min Minimum Relu Relu6".split())
_EVERY = slice(None)
# For the other ops that may be compiled, the inputs that XLA needs as constants.
_CONSTANT_INPUTS = {
    **dict.fromkeys(["BroadcastArgs", "BroadcastGradientArgs", "ConcatOffset"], _EVERY),
    **dict.fromkeys(["DynamicStitch", "InvertPermutation", "Range"], _EVERY),
    **dict.fromkeys(["Fill", "Split"], slice(1)),
    **dict.fromkeys(["All", "Any", "ArgMax", "ArgMin", "Cumsum", "Max", "Mean"], slice(1, 2)),
    **dict.fromkeys(["BroadcastTo", "ExpandDims", "Min", "OneHot", "Pad", "Prod"], slice(1, 2)),
    **dict.fromkeys(["Reshape", "ReverseV2", "Sum", "Tile", "Transpose"], slice(1, 2)),
    **dict.fromkeys(["Slice", "SplitV", "StridedSlice"], slice(1, None)),
    **dict.fromkeys(["ConcatV2", "GatherV2", "UnsortedSegmentSum"], slice(-1, None)),
    "StridedSliceGrad": slice(4),
}
# What the shard loop itself is made of. Their bodies are checked as they are traced.
_LOOP_OPS = frozenset(
    """
    Case StatelessCase StatelessWhile TensorListReserve TensorListSetItem TensorListStack While
    """.split()
)


def check_payload(graph_def: Any) -> None:
    """Raises if a payload has an op that is not known to be both right and fast under XLA."""
    for node in graph_def.node:
        if node.op not in _PLAIN_OPS and node.op not in _CONSTANT_INPUTS:
            raise CannotStageError(f"the op {node.op} is kept off XLA")


def guards(graph: Any) -> Iterator[Any]:
    """Checks a traced function's ops, and yields the flags that are true if none of them failed."""
    varying: set[Any] = set()
    for op in graph.get_operations():
        if op.type not in _PLAIN_OPS | _LOOP_OPS and op.type not in _CONSTANT_INPUTS:
            raise CannotStageError(f"the op {op.type} is kept off XLA")
        inputs = list(op.inputs)
        if any(tensor.op in varying for tensor in inputs[_CONSTANT_INPUTS.get(op.type, slice(0))]):
            raise CannotStageError(f"a shape or an axis of {op.type} depends on the data")
        reads_data = op.type not in _SHAPE_OPS and any(tensor.op in varying for tensor in inputs)
        if reads_data or op.type == "Placeholder":
            varying.add(op)
        if (flag := _guard(op, inputs)) is not None:
            yield tf.reduce_all(flag)


def _guard(op: Any, inputs: list[Any]) -> Any:
    match op.type:
        case "Assert":
            return inputs[0]
        case "SparseSoftmaxCrossEntropyWithLogits":
            return _within(inputs[1], tf.shape(inputs[0])[1])
        case "GatherV2" if TRUSTED_GATHER not in op.name:
            return _within(inputs[1], tf.shape(inputs[0])[inputs[2]])
        case "UnsortedSegmentSum":
            return inputs[1] < tf.cast(inputs[2], inputs[1].dtype)
        case "Div" | "FloorDiv" | "FloorMod" if inputs[1].dtype.is_integer:
            return tf.not_equal(inputs[1], 0)
        case "Cast" if inputs[0].dtype.is_floating and op.outputs[0].dtype.is_integer:
            wide, limits = tf.cast(inputs[0], tf.float64), op.outputs[0].dtype
            return (wide > float(limits.min - 1)) & (wide < float(limits.max + 1))
        case "LeftShift" | "RightShift":
            return _within(inputs[1], 8 * inputs[1].dtype.size)
        case name if name in _ORDERING_OPS and inputs[0].dtype.is_floating:
            numbers = (tf.equal(x, x) for x in inputs if x.dtype.is_floating)
            return tf.stack(list(map(tf.reduce_all, numbers)))
        case "Pow" if inputs[1].dtype.is_integer:
            return inputs[1] >= 0
    return None


def _within(indices: Any, size: Any) -> Any:
    return (indices >= 0) & (indices < tf.cast(size, indices.dtype))

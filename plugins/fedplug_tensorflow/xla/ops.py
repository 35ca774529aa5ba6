"""The ops that may be compiled, and how to call one.

XLA compiles anew for each value of an input that it needs as a constant, and some of its kernels
differ from TensorFlow's. So an op is listed only if it is known to be both right and fast.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from fedplug_tensorflow.graph_edits import op_def

ELEMENTWISE = frozenset(
    """
    Abs Acos Acosh Add AddV2 Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Cast Ceil
    Cos Cosh Div DivNoNan Elu EluGrad Equal Erf Erfc Exp Expm1 Floor FloorDiv FloorMod
    Greater GreaterEqual Inv Invert IsFinite IsInf IsNan LeakyRelu LeakyReluGrad LeftShift Less
    LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul MulNoNan Neg NotEqual
    OnesLike Pow RealDiv Reciprocal ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad RightShift Rint
    Round Rsqrt RsqrtGrad SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh Softplus
    SoftplusGrad Softsign SoftsignGrad Sqrt SqrtGrad Square SquaredDifference Sub Tan Tanh TanhGrad
    Xdivy Xlog1py Xlogy ZerosLike
    """.split()
)
REDUCTIONS = frozenset("All Any Max Mean Min Prod Sum".split())
_OTHERS = """
    BatchMatMulV2 BatchMatMulV3 BiasAdd BiasAddGrad Bitcast Einsum EnsureShape L2Loss LogSoftmax
    MatMul Pack Select Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
    Squeeze Unpack XlaDynamicUpdateSlice XlaOptimizationBarrier
    """.split()
_EVERY, _SECOND = slice(None), slice(1, 2)
# For each op that may be compiled, the inputs that XLA needs as constants.
CONSTANT_INPUTS = {
    **dict.fromkeys([*ELEMENTWISE, *_OTHERS], slice(0)),
    **dict.fromkeys(["BroadcastArgs", "BroadcastGradientArgs", "ConcatOffset"], _EVERY),
    **dict.fromkeys(["DynamicStitch", "InvertPermutation", "Range"], _EVERY),
    **dict.fromkeys(["Fill", "Split"], slice(1)),
    **dict.fromkeys([*REDUCTIONS, "ArgMax", "ArgMin", "BroadcastTo", "Cumsum"], _SECOND),
    **dict.fromkeys(["ExpandDims", "OneHot", "Pad", "Reshape", "ReverseV2"], _SECOND),
    **dict.fromkeys(["Tile", "Transpose"], _SECOND),
    **dict.fromkeys(["Slice", "SplitV", "StridedSlice"], slice(1, None)),
    **dict.fromkeys(["ConcatV2", "GatherV2", "InTopKV2", "UnsortedSegmentSum"], slice(-1, None)),
    "StatelessRandomUniformFullIntV2": slice(None, None, 3),
    "StridedSliceGrad": slice(4),
    "XlaDynamicSlice": slice(2, None),
}

_ATTRIBUTE_READERS: dict[str, Callable[[Any], Any]] = {
    "bool": lambda value: value.b,
    "float": lambda value: value.f,
    "int": lambda value: value.i,
    "list(int)": lambda value: tuple(value.list.i),
    "shape": lambda value: tf.TensorShape(value.shape),
    "string": lambda value: value.s.decode(),
    "type": lambda value: tf.as_dtype(value.type),
}
_RENAMED_ATTRIBUTES = {"squeeze_dims": "axis"}


@functools.cache
def _function(op: str) -> tuple[Any, list[str]]:
    function = getattr(gen_xla_ops if op.startswith("Xla") else tf.raw_ops, op)
    return function, list(inspect.signature(function).parameters)


def attributes(node: Any) -> dict[str, Any]:
    """Returns the attributes of a NodeDef that its inputs do not imply, as `call` takes them."""
    definition = op_def(node.op)
    implied = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr)}
    return {
        _RENAMED_ATTRIBUTES.get(attr.name, attr.name): _ATTRIBUTE_READERS[attr.type](
            node.attr.get(attr.name, attr.default_value)
        )
        for attr in definition.attr
        if attr.name not in implied and attr.type in _ATTRIBUTE_READERS
    }


def call(op: str, inputs: Sequence[Any], settings: Mapping[str, Any]) -> list[Any]:
    """Runs an op, or adds it to the graph that is being built. `inputs` are flat, as a node's."""
    (function, names), arguments = _function(op), op_def(op).input_arg
    keywords, rest = dict(settings), list(inputs)
    lists = [bool(arg.number_attr or arg.type_list_attr) for arg in arguments]
    length = (len(inputs) - lists.count(False)) // max(1, lists.count(True))
    for name, is_list in zip(names, lists, strict=False):
        keywords[name] = [rest.pop(0) for _ in range(length)] if is_list else rest.pop(0)
    return list(tf.nest.flatten(function(**keywords)))

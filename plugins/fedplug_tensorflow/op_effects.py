"""What each kind of TensorFlow op may do besides giving its result.

TensorFlow's own mark, `is_stateful`, errs both ways: `ReadFile` and `Abort` lack it. But to reach a
file, a host, Python or shared state, an op must be given a name. So a stateless op is pure only if
all the text that it takes is known to be data. One from a later TensorFlow is judged alike.
"""

import functools
import re
from typing import Any

import tensorflow as tf

from fedplug.extend import Effect
from fedplug_tensorflow.graph_edits import op_def

_RANDOM = re.compile(
    r"""
    Random(Uniform|UniformInt|StandardNormal|Gamma|Poisson|PoissonV2|Shuffle|Dataset|DatasetV2)
    | (Parameterized)?TruncatedNormal | Multinomial | NonDeterministicInts
    | (Uniform|LogUniform|FixedUnigram)CandidateSampler | SampleDistortedBoundingBox(V2)?
    | (Shuffle|ShuffleAndRepeat|GlobalShuffle|Sampling)Dataset(V\d)? | Fractional(Max|Avg)Pool
    """,
    re.VERBOSE,
)
# TensorFlow marks these as stateful, but any state is private to one call of a payload.
_PRIVATE = re.compile(
    r"""
    VarHandleOp | VarIsInitializedOp | (Read|Assign|AssignAdd|AssignSub)VariableOp | VariableShape
    | DisableCopyOnRead | DestroyResourceOp
    | Resource(Gather|Scatter|Apply|SparseApply|Strided|CountUpTo)\w*
    | Anonymous\w*Table\w* | (Mutable|MutableDense)?HashTable(OfTensors)?V2
    | LookupTable\w+V2 | InitializeTable(V2|FromDataset)
    | (Range|Tensor|TensorSlice|SparseTensorSlice|List|Reduce|(Experimental)?GroupByReducer)Dataset
    | DatasetToSingleElement | MakeIterator | IteratorGetNext\w* | IteratorV2
    | (Anonymous|Dummy|Delete)(Iterator|MemoryCache|(Random)?SeedGenerator|IterationCounter)(V\d)?
    | Rng(ReadAndSkip|Skip) | Stateful(Uniform\w*|StandardNormalV2|TruncatedNormal|RandomBinomial)
    | StatelessRandomGetAlg | AllCandidateSampler | DeepCopy | GuaranteeConst | DeviceIndex
    | If | While | Case | StatefulPartitionedCall | Assert | CheckNumerics(V2)? | TensorArray\w*V3
    """,
    re.VERBOSE,
)
# These take no name. The first are TensorFlow's internals, and the rest write over their input.
_UNMARKED = re.compile(r"_\w+|Inplace(Add|Sub|Update)")
# The ops whose string inputs are data.
_TEXT_OPS = re.compile(
    r"""
    String(Join|Length|Lower|NGrams|Split|SplitV2|Strip|ToHashBucket\w*|ToNumber|Upper) | Substr
    | (Reduce|UnsortedSegment)Join | (Static)?Regex(FullMatch|Replace) | EncodeBase64
    | Unicode(Decode|DecodeWithOffsets|Transcode) | Fingerprint | SdcaFprint | SparseCrossV2
    | Decode(AndCropJpeg|Base64|Bmp|Compressed|CSV|Gif|Image|JSONExample|Jpeg|Jxl|PaddedRaw|Png)
    | Decode(ProtoV2|Raw|Wav|WebP) | ExtractJpegShape | DeserializeManySparse | ParseTensor
    | Parse(Single)?(Sequence)?Example(V2)? | (Assert(Next|Prev)|Optimize|Rewrite)Dataset(V2)?
    | (Audio|Histogram|Image|Merge|Scalar|Tensor)Summary(V2)? | ShardedFile(name|spec)
    """,
    re.VERBOSE,
)
# The attributes of free text that are data.
_TEXT_ATTRIBUTES = frozenset(
    """
    bad_indices_policy cardinality_options compression_type config config_proto context_dense_keys
    context_sparse_keys dct_method dense_keys description deterministic dimension_numbers
    display_name dst_format encoding equation executor_type feature_list_dense_keys
    feature_list_dense_missing_assumed_empty feature_list_sparse_keys field_delim field_names fill
    fill_mode frame_name input_encoding input_order interpolation kernel_type labels left_pad
    manual_sharding message message_format message_type metadata na_value noise optimization_configs
    padding pattern placeholder precision_config ragged_keys rewrite right_pad row_partition_types
    separator serialized_options set_operation sharding sparse_keys src_format stateful_whitelist
    template xmp_metadata
    """.split()
)
# These may name a file, so each node is judged by its own. Here are the values that do not.
FILELESS = {
    "descriptor_source": re.compile(rb"|local://|bytes://.*", re.DOTALL),
    "output_stream": re.compile(rb"stdout|stderr|log\((info|warning|error)\)"),
    "vocab_file": re.compile(rb""),
}


@functools.cache
def op_effect(op: str) -> Effect:
    """Returns the effect of an op, if none of its `FILELESS` attributes names a file."""
    if _RANDOM.fullmatch(op):
        return Effect.RANDOM
    if _PRIVATE.fullmatch(op):
        return Effect.NONE
    definition = op_def(op)
    if not definition or definition.is_stateful or _UNMARKED.fullmatch(op):
        return Effect.UNKNOWN
    return Effect.UNKNOWN if _may_take_a_name(definition) else Effect.NONE


def _may_take_a_name(definition: Any) -> bool:
    takes_strings = any(tf.string.as_datatype_enum == arg.type for arg in definition.input_arg)
    free_text = {
        attribute.name
        for attribute in definition.attr
        if attribute.type in ("string", "list(string)") and not attribute.allowed_values.list.s
    }
    return bool(free_text.difference(_TEXT_ATTRIBUTES, FILELESS)) or (
        takes_strings and not _TEXT_OPS.fullmatch(definition.name)
    )

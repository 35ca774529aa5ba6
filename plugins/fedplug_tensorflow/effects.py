"""What each TensorFlow op may do besides giving its result."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from fedplug.extend import Effect
from fedplug_tensorflow.graphs import all_nodes

_RANDOM = re.compile(
    r"Random(Uniform|UniformInt|StandardNormal|Gamma|Poisson|PoissonV2|Shuffle|Dataset|DatasetV2)"
    r"|(Parameterized)?TruncatedNormal|Multinomial|\w+CandidateSampler|SampleDistortedBoundingBox(V2)?"
    r"|Shuffle(AndRepeat)?Dataset(V\d)?|SamplingDataset|Fractional(Max|Avg)Pool"
)
# TensorFlow marks these as stateful, but their state is private to one call of a payload.
_PRIVATE = re.compile(
    r"VarHandleOp|VarIsInitializedOp|(Read|Assign|AssignAdd|AssignSub)VariableOp|VariableShape"
    r"|DisableCopyOnRead|DestroyResourceOp|Resource(Gather|Scatter|Apply|SparseApply|Strided)\w*"
    r"|Anonymous\w*Table\w*|LookupTable\w+|InitializeTable(V2|FromDataset)?"
    r"|(Range|Tensor|TensorSlice|SparseTensorSlice|List|Reduce|Scan|Zip|Unbatch)Dataset"
    r"|DatasetToSingleElement|DatasetCardinality|Anonymous(Iterator|MemoryCache|SeedGenerator)\w*"
    r"|AnonymousRandomSeedGenerator|Dummy(SeedGenerator|MemoryCache|IterationCounter)"
    r"|MakeIterator|IteratorGetNext\w*|IteratorV2|DeleteIterator"
    r"|Rng(ReadAndSkip|Skip)|Stateful(Uniform\w*|StandardNormalV2|TruncatedNormal|RandomBinomial)"
    r"|If|While|Case|StatefulPartitionedCall|Assert|CheckNumerics(V2)?|TensorArray\w+V3|TensorArrayV3"
)
# TensorFlow marks these as stateless, but they reach outside the process's memory, or into Python.
_IMPURE = re.compile(
    r"\w*PyFunc\w*|(Read|Write)File|MatchingFiles\w*|ImmutableConst|GenerateVocabRemapping"
    r"|\w*(TextFile|TFRecord|TextLine|FixedLengthRecord|CSV|Sql|LMDB|Snapshot|DataService)\w*"
    r"|(Save|Load|Register|Restore)\w*|DatasetFromGraph|Debug\w*Identity\w*|DebugNumeric\w*"
    r"|DebugNanCount|Xla(Call\w+|CustomCall\w*|\w*Host\w*)|RemoteCall|_\w+"
)


@functools.cache
def op_effect(op: str) -> Effect:
    """Returns the effect of one kind of op. One that is not known may do anything."""
    if _RANDOM.fullmatch(op):
        return Effect.RANDOM
    if _PRIVATE.fullmatch(op):
        return Effect.NONE
    try:
        stateful = tf.Graph().op_def_for_type(op).is_stateful
    except tf.errors.NotFoundError:
        return Effect.UNKNOWN
    return Effect.UNKNOWN if stateful or _IMPURE.fullmatch(op) else Effect.NONE


def node_effects(graph_def: Any) -> Iterator[tuple[Any, Effect]]:
    """Yields each node, its library's too, with its effect."""
    functions = {function.signature.name for function in graph_def.library.function}
    for node in all_nodes(graph_def):
        if node.op not in functions:
            yield node, op_effect(node.op)

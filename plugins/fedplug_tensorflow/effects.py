"""What each TensorFlow op may do besides giving its result."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from fedplug.extend import Effect
from fedplug_tensorflow.graph_edits import bodies, called_functions, node_name, op_def
from fedplug_tensorflow.graphs import KERNEL_RESOURCES, parse, read_program

_RANDOM = re.compile(
    r"Random(Uniform|UniformInt|StandardNormal|Gamma|Poisson|PoissonV2|Shuffle|Dataset|DatasetV2)"
    r"|(Parameterized)?TruncatedNormal|Multinomial|\w+CandidateSampler|SampleDistortedBoundingBox(V2)?"
    r"|Shuffle(AndRepeat)?Dataset(V\d)?|SamplingDataset|Fractional(Max|Avg)Pool"
    r"|NonDeterministicInts"
)
# TensorFlow marks these as stateful, but their state is private to one call of a payload.
_PRIVATE = re.compile(
    r"VarHandleOp|VarIsInitializedOp|(Read|Assign|AssignAdd|AssignSub)VariableOp|VariableShape"
    r"|DisableCopyOnRead|DestroyResourceOp|Resource(Gather|Scatter|Apply|SparseApply|Strided)\w*"
    r"|Anonymous\w*Table\w*|(Mutable|MutableDense)?HashTable(OfTensors)?V2"
    r"|LookupTable\w+|InitializeTable(V2|FromDataset)?"
    r"|(Range|Tensor|TensorSlice|SparseTensorSlice|List|Reduce|Scan|Zip|Unbatch)Dataset"
    r"|(Experimental)?GroupByReducerDataset"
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
    r"|DebugNanCount|Xla(Call\w+|CustomCall\w*|\w*Host\w*)|RemoteCall|CacheDataset\w*|_\w+"
)


# These must keep their order, but are harmless.
_HARMLESS = KERNEL_RESOURCES | frozenset(
    """
    ConsumeMutexLock MutexLock Print PrintV2 QueueCloseV2 QueueDequeueManyV2 QueueDequeueUpToV2
    QueueDequeueV2 QueueEnqueueManyV2 QueueEnqueueV2 QueueIsClosedV2 QueueSizeV2 Timestamp
    """.split()
)


@functools.cache
def _op_effect(op: str) -> Effect:
    if _RANDOM.fullmatch(op):
        return Effect.RANDOM
    if _PRIVATE.fullmatch(op):
        return Effect.NONE
    definition = op_def(op)
    known_pure = definition and not definition.is_stateful and not _IMPURE.fullmatch(op)
    return Effect.NONE if known_pure else Effect.UNKNOWN


def _caches_in_memory(node: Any, body: Any) -> bool:
    names = [node_name(name) for name in node.input[1:2]]
    constants = [other for other in body if other.name in names and other.op == "Const"]
    return (
        len(constants) == 1 and tf.make_ndarray(constants[0].attr["value"].tensor).tolist() == b""
    )


def _effects(graph_def: Any) -> Iterator[tuple[str, Effect]]:
    """Yields each op that the graph or its library can run, with its effect."""
    functions = {function.signature.name for function in graph_def.library.function}
    for body in bodies(graph_def):
        for node in body:
            # An attribute that should name a function may name an op instead.
            for op in {node.op, *(function.name for _, function in called_functions(node))}:
                if (
                    op == node.op
                    and op.startswith("CacheDataset")
                    and _caches_in_memory(node, body)
                ):
                    continue
                if op == "PrintV2" and node.attr["output_stream"].s.startswith(b"file:"):
                    yield "PrintV2 to a file", Effect.UNKNOWN
                elif op and (op not in functions or op_def(op)):
                    yield op, _op_effect(op)


@functools.lru_cache(maxsize=512)
def effect(content: Any) -> Effect:
    """Returns the effect of calling a payload. An op that is not known may do anything."""
    return max(
        (found for _, found in _effects(read_program(content).graph_def)), default=Effect.NONE
    )


def unsafe_ops(content: Any) -> list[str]:
    """Returns the ops, reachable or not, that could touch files, the network or Python."""
    graphs = parse(content)[1], read_program(content).graph_def
    unknown = {op for graph in graphs for op, found in _effects(graph) if found is Effect.UNKNOWN}
    return sorted(unknown.difference(_HARMLESS))

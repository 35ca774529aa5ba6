"""Reads a payload's effect off its graph, and finds what an untrusted one must not hold."""

import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import tensorflow as tf

from fedplug.extend import Effect
from fedplug_tensorflow.graph_edits import bodies, called_functions, node_name, op_def
from fedplug_tensorflow.graphs import KERNEL_RESOURCES, parse, read_program
from fedplug_tensorflow.op_effects import FILELESS, op_effect

# These must keep their order, but are harmless.
_HARMLESS = KERNEL_RESOURCES | frozenset(
    """
    ConsumeMutexLock MutexLock Print PrintV2 QueueCloseV2 QueueDequeueManyV2 QueueDequeueUpToV2
    QueueDequeueV2 QueueEnqueueManyV2 QueueEnqueueV2 QueueIsClosedV2 QueueSizeV2 Timestamp
    LearnedUnigramCandidateSampler ThreadUnsafeUnigramCandidateSampler
    """.split()
)
# These make a tensor from bytes. A handle made so could name any variable in the process, and a
# variant could hold anything.
_DECODERS = frozenset("Const HostConst ParseTensor DeserializeSparse DeserializeManySparse".split())
_OPAQUE = {dtype.as_datatype_enum: dtype.name for dtype in (tf.resource, tf.variant)}


@functools.lru_cache(maxsize=512)
def effect(content: Any) -> Effect:
    """Returns the effect of calling a payload. An op that is not known may do anything."""
    program = read_program(content)
    return max(map(op_effect, _ops(program.graph_def, program.inputs)), default=Effect.NONE)


def unsafe_ops(content: Any) -> list[str]:
    """Returns the ops, reachable or not, that could touch files, the network or the process."""
    program = read_program(content)
    ops = {*_ops(parse(content)[1], program.inputs), *_ops(program.graph_def, program.inputs)}
    return sorted(op for op in ops - _HARMLESS if op_effect(op) is Effect.UNKNOWN)


def _ops(graph_def: Any, inputs: Sequence[str]) -> Iterator[str]:
    """Yields each op in a graph or its library, and a description of each doubtful use of one."""
    library = graph_def.library
    own = {f.signature.name for f in library.function}
    own = {name for name in own if not op_def(name)}
    parameters = [inputs, *([arg.name for arg in f.signature.input_arg] for f in library.function)]
    called = {gradient.gradient_func for gradient in library.gradient}
    for body, fed in zip(bodies(graph_def), parameters, strict=True):
        blanks = _blank_strings(body).difference(map(node_name, fed))
        for node in body:
            functions = [function for _, function in called_functions(node)]
            called.update(function.name for function in functions)
            # A template's attributes are filled in by its caller, out of our sight.
            if any(v.HasField("placeholder") for f in (node, *functions) for v in f.attr.values()):
                yield f"{node.op} as a template"
            if node.op not in own:
                yield from _uses(node, blanks)
    # The name of an op, or of any function that this process has traced, would be found too.
    yield from (f"{name} as a function" for name in called - own if name)


def _uses(node: Any, blanks: Collection[str]) -> Iterator[str]:
    in_memory = node.op in ("CacheDataset", "CacheDatasetV2") and any(
        node_name(filename) in blanks for filename in node.input[1:2]
    )
    if not in_memory:
        yield node.op
    for name, value in node.attr.items():
        if name in FILELESS and not FILELESS[name].fullmatch(value.s):
            yield f"{node.op} with a file"
        if node.op in _DECODERS and name != "Tserialized":
            if kind := _OPAQUE.get(value.type or value.tensor.dtype):
                yield f"{node.op} of a {kind}"
        elif node.op == "IteratorV2" and name == "shared_name" and value.s:
            yield "IteratorV2 with a shared name"


def _blank_strings(body: Any) -> set[str]:
    """Returns the names of the constants that hold no text."""
    values = {n.name: n.attr["value"].tensor for n in body if n.op == "Const" and "value" in n.attr}
    return {
        name
        for name, tensor in values.items()
        if tensor.dtype == tf.string.as_datatype_enum
        and not (tensor.tensor_content or any(tensor.string_val))
    }

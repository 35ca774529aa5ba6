"""Makes a graph's random numbers a function of one key.

TensorFlow's random ops keep their state in a cached kernel, so their draws depend on who ran
before. Each is replaced by a stateless op, whose seed is one row of a variable that is private to
the call. A row starts from the key and moves on at each draw, so loops and datasets never repeat.
The variable's handle is passed down to every function that draws.
"""

import functools
import hashlib
import re
import types
from collections.abc import Callable, MutableSequence
from typing import Any

import numpy as np
import tensorflow as tf

from fedplug_tensorflow.graph_edits import (
    ANONYMOUS,
    all_nodes,
    called_functions,
    callee_names,
    copy_of,
    functions_of,
    input_positions,
    make_constant,
    op_def,
)
from fedplug_tensorflow.twins import TWINS

STATE = "fedplug_draws"

_raw = tf.raw_ops
_RESOURCE, _INT64 = tf.resource.as_datatype_enum, tf.int64.as_datatype_enum
# What these draw depends on what they have been given before.
_REMEMBERING = re.compile(r"RandomShuffleQueueV2|(Learned|ThreadUnsafe)UnigramCandidateSampler")
_STATEFUL_TWIN = {
    "PartitionedCall": "StatefulPartitionedCall",
    **{f"Stateless{op}": op for op in ("If", "While", "Case")},
}


def new_state(key: Any, streams: Any) -> Any:
    """Returns the handle of a new variable with a seed for each random op."""
    rows = tf.bitcast(key, tf.int64) + tf.constant(streams)
    handle = _raw.VarHandleOp(dtype=tf.int64, shape=streams.shape, shared_name=ANONYMOUS)
    with tf.control_dependencies([_raw.AssignVariableOp(resource=handle, value=rows)]):
        return tf.identity(handle)


def keyed(graph_def: Any) -> tuple[Any, Any] | None:
    """Returns a copy whose `STATE` takes a `new_state`, and its streams; None if it never draws."""
    if not any(map(_draws, all_nodes(graph_def))):
        return None
    result = copy_of(graph_def)
    rewriter = _Rewriter(result.library)
    rewriter.rewrite(result.node, "")
    result.node.add(name=STATE, op="Placeholder").attr["dtype"].type = _RESOURCE
    return result, np.array(rewriter.streams, np.int64).reshape(-1, 2)


def keeps_its_generator(node: Any) -> bool:
    """Tells whether an op draws from a generator in its kernel, since no twin can replace it."""
    return bool(_REMEMBERING.fullmatch(node.op)) or (node.op in TWINS and not _has_twin(node))


def seeded(graph_def: Any, key: Any) -> Any:
    """Returns a copy in which the generators that ops keep start from `key`."""
    result = copy_of(graph_def)
    first, second = key.view(np.int64).tolist()
    for number, node in enumerate(filter(keeps_its_generator, all_nodes(result))):
        node.attr["seed"].i, node.attr["seed2"].i = first, second ^ number
    return result


def _draws(node: Any) -> bool:
    return node.op in TWINS or keeps_its_generator(node) or _seed_inputs(node) is not None


def _has_twin(node: Any) -> bool:
    return node.op in TWINS and not ("vocab_file" in node.attr and node.attr["vocab_file"].s)


def _seed_inputs(node: Any) -> int | None:
    """Returns where a dataset op, or its seed generator, takes its two seeds."""
    positions = input_positions(node)
    return positions["seed"].start if {"seed", "seed2"} <= positions.keys() else None


class _Rewriter:
    def __init__(self, library: Any) -> None:
        self._library = library
        self._originals = functions_of(library)
        self._drawing = functools.cache(self._function_draws)
        self._copies = 0
        self.streams: list[tuple[int, int]] = []

    def _callees(self, node: Any) -> list[str]:
        return [name for name in callee_names(node) if name in self._originals]

    def _function_draws(self, name: str) -> bool:
        nodes = self._originals[name].node_def
        return any(_draws(n) or any(map(self._drawing, self._callees(n))) for n in nodes)

    def rewrite(self, nodes: MutableSequence[Any], scope: str) -> None:
        """Rewrites one body: the graph's, where `scope` is empty, or a function's."""
        for node in list(nodes):
            if _has_twin(node):
                self._replace(node, scope)
            elif (position := _seed_inputs(node)) is not None:
                self._reseed(node, position, nodes, scope)
            if any(map(self._drawing, self._callees(node))):
                self._pass_state(node, nodes, scope)

    def _row(self, node: Any, scope: str, seeds: object) -> int:
        """Ops of one body that were given one seed draw alike, as they do in TensorFlow."""
        inlined = re.findall(r"\bpayload(?:_\d+)?/", node.name)
        digest = hashlib.sha256(repr((scope, inlined, seeds)).encode()).digest()
        self.streams.append((int.from_bytes(digest[:8], "little", signed=True), 0))
        return len(self.streams) - 1

    def _replace(self, node: Any, scope: str) -> None:
        seeds = [node.attr[name].i for name in ("seed", "seed2") if name in node.attr]
        row = self._row(node, scope, seeds if any(seeds) else node.name)
        definition, attributes = op_def(node.op), _attributes(node)
        inputs, outputs = (
            [arg.type or dict(attributes)[arg.type_attr] for arg in args]
            for args in (definition.input_arg, definition.output_arg)
        )
        self._call(node, _draw_function(node.op, row, tuple(inputs), attributes), inputs, outputs)

    def _reseed(self, node: Any, position: int, nodes: Any, scope: str) -> None:
        rows = self._row(node, scope, node.name), self._row(node, scope, "given")
        call = nodes.add(name=f"{node.name}_seeds", input=node.input[position : position + 2])
        self._call(call, _seeds_function(*rows), [_INT64] * 2, [_INT64] * 2)
        node.input[position : position + 2] = [_output(call, i, scope) for i in (0, 1)]

    def _call(self, node: Any, library: Any, inputs: list[int], outputs: list[int]) -> None:
        """Makes `node` a call of the library's first function, on its own inputs and the state."""
        self._library.function.extend(library.function)
        node.op = "StatefulPartitionedCall"
        node.input.insert(len(inputs), STATE)
        node.ClearField("attr")
        node.attr["f"].func.name = library.function[0].signature.name
        node.attr["Tin"].list.type[:] = [*inputs, _RESOURCE]
        node.attr["Tout"].list.type[:] = outputs

    def _pass_state(self, node: Any, nodes: Any, scope: str) -> None:
        node.attr.pop("_XlaMustCompile", None)  # XLA has no kernels for the stateless twins.
        if node.op.startswith(("ParallelInterleaveDataset", "LegacyParallelInterleaveDataset")):
            _make_sequential(node)
        if node.op in self._originals:
            node.input.insert(len(self._originals[node.op].signature.input_arg), STATE)
            node.op = self._copy(node.op, returns_state=False)
            return
        node.op = _STATEFUL_TWIN.get(node.op, node.op)
        lists: dict[str, list[Any]] = {}
        for attribute, function in called_functions(node):
            lists.setdefault(_captures_of(node, attribute), []).append((attribute, function))
        for captures, functions in lists.items():
            [argument] = [a.name for a in op_def(node.op).input_arg if a.type_list_attr == captures]
            node.input.insert(input_positions(node)[argument].stop, STATE)
            node.attr[captures].list.type.append(_RESOURCE)
            for attribute, function in functions:
                function.name = self._copy(
                    function.name, node.op == "While" and attribute == "body"
                )
        if node.op == "While":
            node.attr["parallel_iterations"].i = 1  # Draws are handed out in the order of asking.
            for shapes in ("output_shapes", "_output_shapes"):
                if shapes in node.attr and node.attr[shapes].list.shape:
                    node.attr[shapes].list.shape.add()
        if parallelism := input_positions(node).get("num_parallel_calls"):
            one = nodes.add(name=f"{node.name}_one_at_a_time")
            make_constant(one, np.int32(1) if node.op == "ParallelMapDataset" else np.int64(1))
            node.input[parallelism.start] = _output(one, 0, scope)

    def _copy(self, name: str, returns_state: bool) -> str:
        """Each caller gets its own copy, so that two of them cannot race for one row."""
        self._copies += 1
        function = self._library.function.add()
        function.CopyFrom(self._originals[name])
        signature = function.signature
        signature.name, signature.is_stateful = f"{name}_draws{self._copies}", True
        signature.input_arg.add(name=STATE, type=_RESOURCE)
        for attribute in ("_input_shapes", "_XlaMustCompile"):
            function.attr.pop(attribute, None)
        if returns_state:
            function.ret[signature.output_arg.add(name=f"{STATE}_out", type=_RESOURCE).name] = STATE
        _number_outputs(function)
        self.rewrite(function.node_def, f"function {self._copies}")
        return str(signature.name)


def _make_sequential(node: Any) -> None:
    """A parallel interleave reads ahead on other threads, however few it is allowed."""
    positions = input_positions(node)
    del node.input[positions["block_length"].stop : max(span.stop for span in positions.values())]
    node.op = "InterleaveDataset"
    for name in ("deterministic", "sloppy"):
        node.attr.pop(name, None)


def _output(node: Any, index: int, scope: str) -> str:
    return f"{node.name}:output:{index}" if scope else f"{node.name}:{index}"


def _number_outputs(function: Any) -> None:
    """A function's nodes ask for outputs by name, and the call of a twin has only numbers."""
    numbered = {
        f"{node.name}:{output.name}:0": f"{node.name}:output:{index}"
        for node in filter(_has_twin, function.node_def)
        for index, output in enumerate(op_def(node.op).output_arg)
    }
    for node in function.node_def:
        node.input[:] = [numbered.get(name, name) for name in node.input]
    function.ret.update({key: numbered.get(name, name) for key, name in function.ret.items()})


def _attributes(node: Any) -> tuple[tuple[str, Any], ...]:
    """Returns the name and value of each attribute of a random op, given or not."""

    def plain(value: Any) -> Any:
        kind = value.WhichOneof("value")
        return tuple(value.list.f) if kind in ("list", None) else getattr(value, kind)

    known = op_def(node.op).attr
    return tuple((a.name, plain(node.attr.get(a.name, a.default_value))) for a in known)


def _captures_of(node: Any, attribute: str) -> str:
    """Returns the attribute that lists the types of what a function of `node` is given last."""
    known = {arg.type_list_attr for arg in op_def(node.op).input_arg}
    for name in (f"T{attribute}_other_arguments", f"T{attribute}_args", "Targuments", "Tin", "T"):
        if name in known:
            return name
    raise NotImplementedError(f"Random ops cannot be used within {node.op}.")


def _next_seed(state: Any, row: Any) -> Any:
    step = _raw.ResourceScatterAdd(resource=state, indices=row, updates=np.array([0, 1], np.int64))
    with tf.control_dependencies([step]):
        return _raw.ResourceGather(resource=state, indices=row, dtype=tf.int64)


def _library(function: Callable[..., Any], dtypes: tuple[int, ...], name: str) -> Any:
    specs = [tf.TensorSpec(None, tf.as_dtype(dtype)) for dtype in (*dtypes, _RESOURCE)]
    library = tf.compat.v1.GraphDef().library
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    library.function.append(traced.function_def)
    library.function[0].signature.name = f"{STATE}_{name}"
    library.function.extend(traced.graph.as_graph_def().library.function)
    return library


@functools.lru_cache(maxsize=256)
def _draw_function(op: str, row: int, inputs: tuple[int, ...], attributes: Any) -> Any:
    given = types.SimpleNamespace(**dict(attributes))

    def draw(*tensors: Any) -> Any:
        return TWINS[op](_next_seed(tensors[-1], row), given, *tensors[:-1])

    return _library(draw, inputs, f"{op}_{row}")


@functools.lru_cache(maxsize=256)
def _seeds_function(own_row: int, shared_row: int) -> Any:
    def seeds(seed: Any, seed2: Any, state: Any) -> Any:
        given = tf.stack([seed, seed2])
        row = tf.where(tf.reduce_any(given != 0), shared_row, own_row)
        mixed = _raw.StatelessRandomUniformFullInt(
            shape=[2], seed=_next_seed(state, row) + given, dtype=tf.int64
        )
        return mixed[0], mixed[1]

    return _library(seeds, (_INT64, _INT64), f"seeds_{own_row}")

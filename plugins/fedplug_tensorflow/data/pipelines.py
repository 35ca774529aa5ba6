"""Builds a caller's dataset again, from functions that are quick to start.

Each `map` or `filter` traces a function of its own, which tf.data takes milliseconds to start at
each pass. Like `slicing`, this reads the attributes of TensorFlow's classes.
"""

import functools
import re
import weakref
from collections.abc import Sequence
from typing import Any

import attrs
import tensorflow as tf
from tensorflow.python.eager import context  # Only it takes a function that was not traced.

from fedplug.extend import Effect
from fedplug_tensorflow.graph_edits import (
    all_nodes,
    called_library,
    callee_names,
    functions_of,
    op_def,
    rename_functions,
)
from fedplug_tensorflow.op_effects import op_effect
from fedplug_tensorflow.rewrites.dataset_functions import keep_on_one_device

# For each class of step: its op, and the inputs and attributes of that which the class keeps.
_OPS = {
    "_BatchDataset": ("BatchDatasetV2", "batch_size drop_remainder", ""),
    "_FilterDataset": ("FilterDataset", "", ""),
    "_MapDataset": ("MapDataset", "", "preserve_cardinality"),
    "_PaddedBatchDataset": (
        "PaddedBatchDatasetV2",
        "batch_size drop_remainder padded_shapes padding_values",
        "",
    ),
    "_ParallelBatchDataset": ("BatchDatasetV2", "batch_size drop_remainder", ""),
    "_ParallelMapDataset": ("ParallelMapDatasetV2", "num_parallel_calls", "preserve_cardinality"),
    "_RepeatDataset": ("RepeatDataset", "count", ""),
    "_ShuffleDataset": ("ShuffleDatasetV3", "buffer_size seed seed2", "reshuffle_each_iteration"),
    "_SkipDataset": ("SkipDataset", "count", ""),
    "_TakeDataset": ("TakeDataset", "count", ""),
}
# A map with none of these ops takes less time than handing its elements to other threads.
_HEAVY = re.compile(r"Conv|Decode|FFT|Image|MatMul|Resize|While")
# A step is built once, so that a shuffle goes on from pass to pass.
_built: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


@attrs.frozen
class _Step:
    """What alike steps of all clients have in common."""

    op: str
    attributes: tuple[tuple[str, Any], ...]
    function: "_Registered | None"

    def after(self, variant: Any, inputs: dict[str, Any]) -> Any:
        given = {"input_dataset": variant, **inputs, **dict(self.attributes)}
        if self.function:
            given["predicate" if self.op == "FilterDataset" else "f"] = self.function.name
        if self.op == "ShuffleDatasetV3":
            given["seed_generator"] = tf.raw_ops.DummySeedGenerator()
        return getattr(tf.raw_ops, self.op)(**given)


def quick_variant(dataset: Any) -> Any:
    """Returns the variant of a dataset that has the same elements."""
    chain: list[tuple[Any, _Step, dict[str, Any]]] = []
    while (dataset := without_hints(dataset)) not in _built and (last := _last_step(dataset)):
        chain.append((dataset, *last))
        dataset = dataset._input_dataset
    while chain and dataset not in _built and not chain[-1][1].function:
        dataset = chain.pop()[0]
    variant = _built.get(dataset, dataset._variant_tensor)
    if chain:
        originals, steps, inputs = zip(*reversed(chain), strict=True)
        for original, made in zip(originals, _builder(steps)(variant, inputs), strict=True):
            variant = _built.setdefault(original, made)
    return variant


def without_hints(dataset: Any) -> Any:
    """Returns the dataset without any last steps that say only how fast to read it."""
    while type(dataset).__name__ in ("_PrefetchDataset", "_OptionsDataset"):
        dataset = dataset._input_dataset
    return dataset


def _last_step(dataset: Any) -> tuple[_Step, dict[str, Any]] | None:
    """Returns the step and its tensors, or None if it cannot be built again."""
    if type(dataset).__name__ not in _OPS:
        return None
    op, *names = _OPS[type(dataset).__name__]
    inputs, attributes = ({n: getattr(dataset, f"_{n}") for n in own.split()} for own in names)
    attributes |= {name: tuple(value) for name, value in dataset._flat_structure.items()}
    if op == "PaddedBatchDatasetV2":
        del attributes["output_types"]
        inputs |= {n: tf.nest.flatten(inputs[n]) for n in ("padded_shapes", "padding_values")}
    quick = None
    for wrapper in dataset._functions():
        if (quick := _quick(wrapper.function)) is None:
            return None
        inputs["other_arguments"] = list(wrapper.function.captured_inputs)
    if quick and "Map" in op and not quick.is_heavy:
        op, attributes["use_inter_op_parallelism"] = "MapDataset", False
        inputs.pop("num_parallel_calls", None)
    return _Step(op, tuple(attributes.items()), quick), inputs


@attrs.define
class _Builder:
    """An eager dataset op takes a millisecond. A trace repays itself if its steps recur."""

    _steps: tuple[_Step, ...]
    _is_new: bool = True
    _traced: Any = None

    def __call__(self, *tensors: Any) -> Any:
        if self._is_new:
            self._is_new = False
            return self._build(*tensors)
        if self._traced is None:
            specs = tf.nest.map_structure(lambda t: tf.TensorSpec(None, t.dtype), tensors)
            self._traced = tf.function(self._build, autograph=False).get_concrete_function(*specs)
        return self._traced(*tensors)

    def _build(self, variant: Any, inputs: Sequence[dict[str, Any]]) -> list[Any]:
        pairs = zip(self._steps, inputs, strict=True)
        return [variant := step.after(variant, own) for step, own in pairs]


_builder = functools.lru_cache(maxsize=256)(_Builder)


class _Registered:
    """Functions that eager ops can name while this lives. A dataset takes a copy of them."""

    def __init__(self, graph_def: Any) -> None:
        runtime = context.context()
        for function in graph_def.library.function:
            runtime.add_function_def(function)
            weakref.finalize(self, runtime.remove_function, function.signature.name).atexit = False
        self.name = graph_def.library.function[0].signature.name
        self.is_heavy = any(_HEAVY.search(node.op) for node in all_nodes(graph_def))


def _quick(function: Any) -> _Registered | None:
    """Returns the one function that stands for all with this code, if that changes no result."""
    graph_def = tf.compat.v1.GraphDef()
    functions = graph_def.library.function
    functions.append(function.function_def)
    nodes = functions[0].node_def
    if any(callee_names(node)[1:] or not op_def(node.op) for node in nodes):
        functions.extend(called_library(nodes, functions_of(function.graph.as_graph_def().library)))
    rename_functions(graph_def, lambda position, _: f"step{position}")
    return _registered(graph_def.SerializeToString(deterministic=True))


@functools.lru_cache(maxsize=256)
def _registered(code: bytes) -> _Registered | None:
    graph_def = tf.compat.v1.GraphDef.FromString(code)
    if not all(map(_can_be_shared, all_nodes(graph_def))):
        return None
    graph_def.node.add(op="MapDataset").attr["f"].func.name = "step0"
    return _Registered(keep_on_one_device(graph_def))


def _can_be_shared(node: Any) -> bool:
    """An op with a seed starts its draws anew for each dataset that has its own copy of it."""
    seeded = any(name in node.attr and node.attr[name].i for name in ("seed", "seed2"))
    return not seeded and op_effect(node.op) is not Effect.UNKNOWN

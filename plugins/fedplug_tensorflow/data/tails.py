"""Finds the last steps that all clients' datasets share, so that they can be set up once.

Each `map` traces a function of its own, and tf.data takes milliseconds to start each function.
Like `slicing`, this reads the attributes of TensorFlow's classes.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug_tensorflow.data import datasets


@attrs.frozen
class _Step:
    key: object
    add: Callable[..., Any] = attrs.field(eq=False)


@attrs.frozen
class Tail:
    """Steps that need nothing of any one client. Tails that do the same are equal."""

    _steps: tuple[_Step, ...]
    _structure: datasets.Structure

    def after(self, variant: Any) -> Any:
        """Returns the dataset that these steps make of a head."""
        for step in self._steps:
            variant = step.add(input_dataset=variant)
        return tf.data.experimental.from_variant(variant, self._structure.spec)


def shared_tail(sources: Sequence[Any]) -> tuple[list[Any], Tail] | None:
    """Returns the variant of each dataset's head, and their tail if all have the same."""
    heads, tails = zip(*map(_split, sources), strict=True)
    return (list(heads), tails[0]) if len(set(tails)) == 1 else None


def _split(dataset: Any) -> tuple[Any, Tail]:
    structure, steps = datasets.structure_of(dataset), list[_Step]()
    while (last := _last_steps(dataset)) is not None:
        steps, dataset = last + steps, dataset._input_dataset
    return tf.data.experimental.to_variant(dataset), Tail(tuple(steps), structure)


def _last_steps(dataset: Any) -> list[_Step] | None:
    match type(dataset).__name__:
        case "_PrefetchDataset" | "_OptionsDataset":
            return []
        case "_BatchDataset":
            size, drop = int(dataset._batch_size), bool(dataset._drop_remainder)
            key: object = size, drop
            add = functools.partial(tf.raw_ops.BatchDatasetV2, batch_size=size, drop_remainder=drop)
        case "_MapDataset" | "_ParallelMapDataset" if code := _code(dataset._map_func.function):
            options = {"preserve_cardinality": dataset._preserve_cardinality}
            key = code, *options.values()
            add = functools.partial(
                tf.raw_ops.MapDataset, f=dataset._map_func.function, other_arguments=[], **options
            )
        case _:
            return None
    key = key, datasets.structure_of(dataset)
    return [_Step(key, functools.partial(add, **dataset._flat_structure))]


def _code(function: Any) -> bytes | None:
    """Returns all of a function but its name, or None if its result depends on more."""
    definition = function.function_def
    if function.captured_inputs or definition.signature.is_stateful:
        return None
    nameless = type(definition)()
    nameless.CopyFrom(definition)
    nameless.signature.ClearField("name")
    return bytes(nameless.SerializeToString(deterministic=True))

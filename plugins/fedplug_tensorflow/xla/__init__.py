"""Specialises a graph to its shapes, so that XLA compiles it once, exactly and into fast code.

`reading` turns the graph into terms of known shape, by way of `algebra` (cheaper forms), `padding`
(short batches) and `terms` (constants). `emitting` turns the terms back into ops. Whatever is not
known to behave under XLA as in TensorFlow's own kernels raises `CannotStageError`.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from . import ops, terms
from .emitting import emit
from .launching import Launcher
from .reading import BOUNDED, check_ops, read_graph

__all__ = ["BOUNDED", "check_ops", "rows", "specialise"]


def rows(buffer: Any, start: Any, count: int) -> Any:
    """Returns rows that are known to be there, with no check, in a graph for `specialise`."""
    corner = tf.stack([start, *[0] * (buffer.shape.rank - 1)])
    return ops.call("XlaDynamicSlice", [buffer, corner, [count, *buffer.shape[1:]]], {})[0]


def specialise(graph: Any, feeds: Sequence[Any], fetches: Sequence[Any]) -> Launcher:
    """Returns machine code from `feeds` to `fetches` and then a flag: whether all checks held."""
    arguments = [terms.argument(feed.dtype, tuple(feed.shape)) for feed in feeds]
    given = {feed.op.name: argument for feed, argument in zip(feeds, arguments, strict=True)}
    results = read_graph(graph.as_graph_def(), given, [fetch.name for fetch in fetches])

    def specialised(*tensors: Any) -> list[Any]:
        return emit(results, {a.node: [t] for a, t in zip(arguments, tensors, strict=True)})

    function = tf.function(specialised, autograph=False, jit_compile=True)
    return Launcher(function.get_concrete_function(*map(tf.TensorSpec.from_tensor, feeds)))

"""Compiles an XLA function once, and runs it on any thread.

TensorFlow keeps machine code with the session that made it, and a session has one pool of threads.
Its `_XlaCompile` and `_XlaRun` ops, the two halves of a launch, let one session compile for all.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from fedplug.values import Array
from fedplug_tensorflow.sessions import SessionPool

_Attribute = tf.compat.v1.AttrValue
# The first compilation in a process fixes how far XLA splits any loop, the user's too.
_EVERY_CORE = 0
# A cache line, at which each of XLA's buffers starts.
ALIGNMENT = 64
_first_compilation = threading.Lock()


def _types(tensors: Sequence[Any]) -> Any:
    return _Attribute(list={"type": [tensor.dtype.as_datatype_enum for tensor in tensors]})


def _placeholders(tensors: Sequence[Any]) -> list[Any]:
    return [tf.compat.v1.placeholder(tensor.dtype, tensor.shape) for tensor in tensors]


class Launcher:
    """Runs a concrete function, none of whose arguments XLA needs as a constant."""

    def __init__(self, function: Any) -> None:
        compiling = {
            "function": _Attribute(func={"name": function.name.decode()}),
            "must_compile": _Attribute(b=True),
            "Targs": _types(function.inputs),
            "Tconstants": _types([]),
            "Nresources": _Attribute(i=0),
            "_XlaHasReferenceVars": _Attribute(b=False),
        }
        with tf.Graph().as_default() as graph:
            function.add_to_graph(graph)
            feeds = _placeholders(function.inputs)
            key, _ = graph.create_op("_XlaCompile", feeds, name="compile", attrs=compiling).outputs
        self._compiled = SessionPool(graph, feeds, [key], optimise=False)
        self._stand_ins = list(map(_stand_in, function.inputs))
        self._one_session = threading.Lock()
        running = {"Targs": _types(function.inputs), "Tresults": _types(function.outputs)}
        with tf.Graph().as_default() as graph:
            feeds = _placeholders([*function.inputs, key])
            results = graph.create_op("_XlaRun", feeds, name="run", attrs=running).outputs
        self._run = SessionPool(graph, feeds, results, optimise=False)

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        with self._one_session, _widest_vectors():
            [key] = self._compiled(self._stand_ins, _EVERY_CORE)
        return self._run([*arrays, np.array(key, object)], 1)


def _stand_in(tensor: Any) -> Array:
    """Returns an array whose memory is never touched: an aligned one is fed with no copy."""
    size = tensor.shape.num_elements() * tensor.dtype.size
    block = np.empty(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return np.ndarray(tuple(tensor.shape), tensor.dtype.as_numpy_dtype, block.data, start)


@contextlib.contextmanager
def _widest_vectors() -> Iterator[None]:
    """XLA reads its flags at its first compilation. No child process is left to inherit ours."""
    if "XLA_FLAGS" in os.environ or not _first_compilation.acquire(blocking=False):
        yield
        return
    os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"
    try:
        yield
    finally:
        del os.environ["XLA_FLAGS"]

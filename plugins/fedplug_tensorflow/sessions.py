"""Runs one graph from many threads, each of which keeps to its own core."""

import collections
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from fedplug import TensorType
from fedplug.extend import Interruptible, check_stop
from fedplug.values import Array
from fedplug_tensorflow.specs import tensor_spec


def graph_of(
    function: Callable[..., list[Any]], types: Sequence[TensorType]
) -> tuple[Any, list[Any], list[Any]]:
    """Returns a new graph of `function`, with its inputs and its outputs."""
    with tf.Graph().as_default() as graph:
        specs = map(tensor_spec, types)
        feeds = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
        return graph, feeds, [tf.identity(result) for result in function(*feeds)]


@functools.cache
def _start_tensorflow() -> None:
    """The first device to start may size the process's pools, and it must not be one of ours."""
    with tf.init_scope():
        tf.constant(0)


def _close(idle: Mapping[int, collections.deque[tuple[Any, Any]]]) -> None:
    """A callable must go before its session, and both before TensorFlow is torn down."""
    for sessions in idle.values():
        while sessions:
            session = sessions.pop()[0]
            session.close()


def _past_stateless_loops(graph: Any, fetches: Sequence[Any]) -> list[Any]:
    """Returns the same results, from copies of the outermost loops that are marked as stateless.

    A session keeps a stateful op's kernel for longer than the callable whose functions it runs,
    and logs "FunctionLibraryRuntime already destroyed". Both marks have the same kernel.
    """
    copies: dict[str, Any] = {}
    with graph.as_default():
        for op in graph.get_operations():
            if op.type == "While" or any(tensor.name in copies for tensor in op.inputs):
                kind = "StatelessWhile" if op.type == "While" else op.type
                inputs = [copies.get(tensor.name, tensor) for tensor in op.inputs]
                with tf.control_dependencies(op.control_inputs):
                    copy = graph.create_op(kind, inputs, attrs=dict(op.node_def.attr))
                copies.update(zip((t.name for t in op.outputs), copy.outputs, strict=True))
    return [copies.get(tensor.name, tensor) for tensor in fetches]


class SessionPool:
    """A session for each thread at work: threads that share one would queue for its pool."""

    def __init__(
        self, graph: Any, feeds: Sequence[Any], fetches: Sequence[Any], optimise: bool = True
    ) -> None:
        self._graph, self._optimise = graph, optimise
        fetches = _past_stateless_loops(graph, fetches)
        self._options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in feeds], fetch=[tensor.name for tensor in fetches]
        )
        self._idle: dict[int, collections.deque[tuple[Any, Any]]] = collections.defaultdict(
            collections.deque
        )
        weakref.finalize(self, _close, self._idle)

    def __call__(self, arrays: Sequence[Array], cores: int) -> list[Array]:
        session, run = self._take(cores)
        try:
            return list(run(*arrays))
        finally:
            self._idle[cores].append((session, run))

    def run_here(self, arrays: Sequence[Array]) -> list[Array]:
        """Runs on the caller's core alone. That uses no pool, so all threads share one session."""
        if not self._idle[1]:
            self._idle[1].append(self._open(1))
        return list(self._idle[1][0][1](*arrays))

    def run_or_cancel(
        self, waiting: Interruptible, arrays: Sequence[Array], cores: int
    ) -> list[Array]:
        """Like a call, but Ctrl-C closes the session, which is the only way to stop its graph."""
        taken: list[tuple[Any, Any]] = []

        def work() -> list[Array]:
            taken.append(pair := self._take(cores))
            check_stop()
            return list(pair[1](*arrays))

        try:
            return waiting.run(work, cancel=lambda: taken and taken.pop()[0].close())
        finally:
            self._idle[cores] += taken

    def _take(self, cores: int) -> tuple[Any, Any]:
        try:
            return self._idle[cores].pop()
        except IndexError:
            return self._open(cores)

    def _open(self, cores: int) -> tuple[Any, Any]:
        _start_tensorflow()
        # With no pool between ops, they run in the calling thread, and nothing is handed over.
        config = config_pb2.ConfigProto(
            intra_op_parallelism_threads=cores,
            inter_op_parallelism_threads=-1,
            device_count={"GPU": 0},
        )
        config.graph_options.rewrite_options.disable_meta_optimizer = not self._optimise
        config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
        session = tf.compat.v1.Session(graph=self._graph, config=config)
        # `Session.run` checks and copies each feed in Python; a callable reads it in place.
        return session, session._make_callable_from_options(self._options)

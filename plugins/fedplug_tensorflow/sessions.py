"""Runs one graph from many threads, each of which keeps to its own core."""

import collections
import functools
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from fedplug.values import Array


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


class SessionPool:
    """A session for each thread at work: threads that share one would queue for its pool."""

    def __init__(
        self, graph: Any, feeds: Sequence[Any], fetches: Sequence[Any], optimise: bool = True
    ) -> None:
        self._graph, self._optimise = graph, optimise
        self._options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in feeds], fetch=[tensor.name for tensor in fetches]
        )
        self._idle: dict[int, collections.deque[tuple[Any, Any]]] = collections.defaultdict(
            collections.deque
        )
        weakref.finalize(self, _close, self._idle)

    def __call__(self, arrays: Sequence[Array], cores: int) -> list[Array]:
        idle = self._idle[cores]
        try:
            session, run = idle.pop()
        except IndexError:
            session, run = self._open(cores)
        try:
            return list(run(*arrays))
        finally:
            idle.append((session, run))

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

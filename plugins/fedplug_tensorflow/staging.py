"""The parts from which `compiled` builds a loop over clients in TensorFlow."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug import SequenceType, TensorType, ir, values
from fedplug.extend import CannotStageError, StagedSequence, next_key
from fedplug.types import STRING, contains, dtype_kind, leaves
from fedplug.values import Array
from fedplug_tensorflow import datasets, xla
from fedplug_tensorflow.graphs import Program, runnable_program
from fedplug_tensorflow.namespace import Namespace
from fedplug_tensorflow.rewrites import rewrite
from fedplug_tensorflow.sessions import SessionPool
from fedplug_tensorflow.specs import tensor_spec, tf_dtype


@functools.lru_cache(maxsize=128)
def _tuned_for_cpu(program: Program) -> Program:
    return attrs.evolve(program, graph_def=rewrite(program.graph_def, program.outputs))


class TensorFlowStager:
    """Builds one graph. If it is static, XLA compiles it, and its checks are carried as a flag."""

    xp = Namespace()
    needs_static = False

    def __init__(self) -> None:
        self._static = False
        # For each function that is being traced, the flags of its loops and branches.
        self._flags: list[list[Any]] = []

    def inline(self, payload: ir.Compiled, argument: Any) -> Any:
        program, spec = runnable_program(payload.content), payload.type_signature
        if contains(spec.result, SequenceType):
            raise CannotStageError("a payload returns a dataset")
        if self._static:
            xla.check_payload(program.graph_def)
        else:
            program = _tuned_for_cpu(program)
        tensors = []
        if spec.parameter:
            pairs = zip(
                values.flatten(argument, spec.parameter), leaves(spec.parameter), strict=True
            )
            tensors = [self._carrier(*pair) for pair in pairs]
        if program.takes_key:
            tensors.append(next_key(payload, self.xp))
        results = program.inline(tensors)
        return values.unflatten(map(self.conform, results, leaves(spec.result)), spec.result)

    def _carrier(self, value: Any, spec: Any) -> Any:
        if isinstance(spec, TensorType):
            return value
        if self._static:
            raise CannotStageError("a payload takes a dataset")
        sequence: StagedSequence = value
        return datasets.from_staged(sequence, spec.element)

    def conform(self, tensor: Any, spec: Any) -> Any:
        tensor = tf.convert_to_tensor(tensor, dtype_hint=tf_dtype(spec))
        if tensor.dtype != tf_dtype(spec):
            source = TensorType(tensor.dtype).dtype
            # A cast to an integer could wrap, where the interpreter would raise.
            if dtype_kind(spec.dtype) == "i" or not values.converts(source, spec.dtype):
                raise CannotStageError(f"a kernel gives {tensor.dtype.name} in the place of {spec}")
            tensor = tf.cast(tensor, tf_dtype(spec))
        stated = tensor.shape.is_subtype_of(tf.TensorShape(spec.shape))
        return tensor if stated else tf.ensure_shape(tensor, spec.shape)

    def take(self, buffer: Any, start: Any, count: Any = None) -> Any:
        if count is not None and not self._static:
            return buffer[start : start + count]
        # Under XLA, a slice would be compiled anew for each start.
        rows = start if count is None else start + tf.range(count)
        return tf.raw_ops.GatherV2(params=buffer, indices=rows, axis=0, name=xla.TRUSTED_GATHER)

    def loop(
        self,
        start: Any,
        stop: Any,
        body: Callable[[Any, list[Any]], tuple[list[Any], list[Any]]],
        state: list[Any],
        state_types: Sequence[TensorType],
        row_types: Sequence[TensorType] = (),
        capacity: int | None = None,
    ) -> tuple[list[Any], list[Any]]:
        stacks = [
            tf.TensorArray(tf_dtype(spec), capacity or stop - start, element_shape=spec.shape)
            for spec in row_types
        ]

        def step(index: Any, fine: list[Any], state: list[Any], stacks: list[Any]) -> Any:
            (state, rows), flags = self._guarded(lambda: body(index, list(state)))
            stacks = [
                stack.write(index - start, row) for stack, row in zip(stacks, rows, strict=True)
            ]
            state = list(map(self.conform, state, state_types))
            return index + 1, list(map(tf.logical_and, fine, flags)), state, stacks

        fine = [tf.constant(True)] if self._static else []
        scalar, shapes = tf.TensorShape(()), [tf.TensorShape(spec.shape) for spec in state_types]
        _, fine, state, stacks = tf.while_loop(
            lambda index, *_: index < stop,
            step,
            (start, fine, list(map(self.conform, state, state_types)), stacks),
            (scalar, [scalar] * len(fine), shapes, [tf.TensorShape(None)] * len(stacks)),
        )
        self._flags[-1] += fine
        return list(state), [stack.stack() for stack in stacks]

    def switch(self, index: Any, branches: Sequence[Callable[[], list[Any]]]) -> list[Any]:
        def guarded(branch: Callable[[], list[Any]]) -> Any:
            return self._guarded(lambda: list(map(tf.convert_to_tensor, branch())))

        results, flags = tf.switch_case(index, [functools.partial(guarded, b) for b in branches])
        self._flags[-1] += flags
        return list(results)

    def _guarded(self, function: Callable[[], Any]) -> tuple[Any, list[Any]]:
        """Traces the whole of a function's body. Under XLA, also returns its one flag."""
        self._flags.append([])
        result = function()
        flags = self._flags.pop()
        if not self._static:
            return result, []
        flags += xla.guards(tf.compat.v1.get_default_graph())
        return result, [functools.reduce(tf.logical_and, flags, tf.constant(True))]

    def jit(
        self, function: Callable[..., list[Any]], types: Sequence[TensorType], static: bool
    ) -> Callable[[Sequence[Array], int], list[Array]]:
        if static and any(spec.dtype == STRING for spec in types):
            raise CannotStageError("XLA has no strings")
        self._static = static

        def traced(*tensors: Any) -> list[Any]:
            results, flags = self._guarded(lambda: function(*tensors))
            return [*results, *(flags or [tf.constant(True)])]

        with tf.Graph().as_default() as graph:
            specs = map(tensor_spec, types)
            feeds = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
            build = tf.function(traced, autograph=False, jit_compile=True) if static else traced
            sessions = SessionPool(graph, feeds, [tf.identity(result) for result in build(*feeds)])

        def run(arrays: Sequence[Array], cores: int) -> list[Array]:
            *results, fine = sessions(arrays, cores)
            if not fine:
                raise ArithmeticError("XLA would not treat these values as TensorFlow does")
            return results

        return run

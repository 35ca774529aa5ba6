"""The parts from which `compiled` builds a loop over clients in TensorFlow."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug import SequenceType, TensorType, ir, values
from fedplug.extend import CannotStageError, Interruptible, StagedSequence, next_key
from fedplug.types import STRING, contains, dtype_kind, leaves
from fedplug.values import Array
from fedplug_tensorflow import xla
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.graphs import Program, runnable_program
from fedplug_tensorflow.interrupting import has_loop
from fedplug_tensorflow.rewrites import rewrite
from fedplug_tensorflow.sessions import SessionPool, graph_of
from fedplug_tensorflow.specs import tf_dtype
from fedplug_tensorflow.xp.namespace import Namespace


@functools.lru_cache(maxsize=128)
def _tuned_for_cpu(program: Program) -> Program:
    return attrs.evolve(program, graph_def=rewrite(program.graph_def, program.outputs))


@attrs.frozen
class _BatchSize:
    rows: Any


class TensorFlowStager:
    """Builds one graph. If it is static, it is then specialised for XLA."""

    xp = Namespace()
    needs_static = False

    def __init__(self) -> None:
        self._static = False

    def inline(self, payload: ir.Compiled, argument: Any) -> Any:
        program, spec = runnable_program(payload.content), payload.type_signature
        if contains(spec.result, SequenceType):
            raise CannotStageError("a payload returns a dataset")
        if self._static:
            xla.check_ops(program.graph_def)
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

    def bounded(self, count: Any, most: int) -> _BatchSize:
        return _BatchSize(tf.minimum(count, most, name=xla.BOUNDED))

    def take(self, buffer: Any, start: Any, count: Any = None) -> Any:
        if isinstance(count, _BatchSize):
            # The padding repeats the last row, so that it is valid input and this client's own.
            return tf.gather(buffer, start + tf.minimum(tf.range(count.rows), count.rows - 1))
        if self._static:
            return xla.rows(buffer, start, count) if count else xla.rows(buffer, start, 1)[0]
        return tf.gather(buffer, start) if count is None else buffer[start : start + count]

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

        def step(index: Any, state: list[Any], stacks: list[Any]) -> Any:
            state, rows = body(index, list(state))
            stacks = [
                stack.write(index - start, row) for stack, row in zip(stacks, rows, strict=True)
            ]
            return index + 1, list(map(self.conform, state, state_types)), stacks

        shapes = [tf.TensorShape(spec.shape) for spec in state_types]
        _, state, stacks = tf.while_loop(
            lambda index, *_: index < stop,
            step,
            (start, list(map(self.conform, state, state_types)), stacks),
            (tf.TensorShape(()), shapes, [tf.TensorShape(None)] * len(stacks)),
        )
        return list(state), [stack.stack() for stack in stacks]

    def switch(self, index: Any, branches: Sequence[Callable[[], list[Any]]]) -> list[Any]:
        return list(tf.switch_case(index, list(branches)))

    def jit(
        self, function: Callable[..., list[Any]], types: Sequence[TensorType], static: bool
    ) -> Callable[[Sequence[Array], int], list[Array]]:
        if static and any(spec.dtype == STRING for spec in types):
            raise CannotStageError("XLA has no strings")
        self._static = static
        traced = graph_of(function, types)
        # The outermost loop is over the clients, and its caller keeps it short.
        waiting = Interruptible(lambda: has_loop(traced[0], outermost=False))
        if not static:
            return functools.partial(SessionPool(*traced).run_or_cancel, waiting)
        launch = xla.specialise(*traced)

        def run(arrays: Sequence[Array], cores: int) -> list[Array]:
            *results, fine = waiting.run(lambda: launch(arrays))
            if not fine:
                raise ArithmeticError("XLA would not treat these values as TensorFlow does")
            return results

        return run

"""Runs TensorFlow payloads one call at a time."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from fedplug import FunctionType, SequenceType, TensorType, Type, ir, values
from fedplug.extend import Effect, next_key
from fedplug.types import leaves
from fedplug.types.shapes import shape_fits
from fedplug_tensorflow import effects
from fedplug_tensorflow.draining import drain
from fedplug_tensorflow.graphs import runnable_program
from fedplug_tensorflow.sequences import DatasetSequence, Feed, raise_from_feeds, to_variant
from fedplug_tensorflow.specs import tensor_spec, to_tensor
from fedplug_tensorflow.staging import TensorFlowStager
from fedplug_tensorflow.tracing import source_line

_KEY = TensorType("uint64", [2])


class TensorFlowBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        spec = payload.type_signature
        function, inputs, outputs = _callable(payload.content, spec)
        if runnable_program(payload.content).shares_state:
            function, _, _ = _callable.__wrapped__(payload.content, spec)
        given = values.flatten(argument, spec.parameter) if spec.parameter else []
        if len(given) < len(inputs):
            given.append(next_key(payload))
        feeds: list[Feed] = []

        def run() -> list[Any]:
            tensors = [_to_tensorflow(*pair, feeds) for pair in zip(given, inputs, strict=True)]
            try:
                return list(function(*tensors)) if outputs else []
            except tf.errors.OpError as error:
                raise_from_feeds(feeds)
                if line := source_line(payload.content, error):
                    error.add_note(f"The op was made at {line}.")
                raise

        def represented(position: int, leaf: Type) -> Any:
            if not isinstance(leaf, SequenceType):
                return _checked(results[position], leaf)
            effect = self.effect(payload)
            derived = any(isinstance(v, DatasetSequence) and v.replays for v in given)
            replays = effect is Effect.RANDOM or (effect is Effect.NONE and derived)
            return DatasetSequence(
                lambda: (run() if replays else results)[position], leaf.element, replays, feeds
            )

        results = run()
        return values.unflatten(itertools.starmap(represented, enumerate(outputs)), spec.result)

    def effect(self, payload: ir.Compiled) -> Effect:
        return effects.effect(payload.content)

    def unsafe_ops(self, payload: ir.Compiled) -> list[str]:
        return effects.unsafe_ops(payload.content)

    def drain(self, sequences: Sequence[Any], element: Type) -> values.Nested | None:
        return drain(sequences, element)

    def stager(self) -> TensorFlowStager:
        return TensorFlowStager()


@functools.lru_cache(maxsize=512)
def _callable(content: Any, spec: FunctionType) -> tuple[Any, list[Type], list[Type]]:
    program = runnable_program(content)
    inputs = (leaves(spec.parameter) if spec.parameter else []) + [_KEY] * program.takes_key
    function = tf.compat.v1.wrap_function(
        lambda *tensors: program.inline(tensors), list(map(tensor_spec, inputs))
    )
    return function, inputs, leaves(spec.result)


def _to_tensorflow(value: Any, spec: Any, feeds: list[Feed]) -> Any:
    if isinstance(spec, TensorType):
        return to_tensor(value, spec)
    return to_variant(value, spec.element, feeds)


def _checked(tensor: Any, spec: Any) -> Any:
    """A graph may state a shape, as with `set_shape`, that nothing holds it to."""
    array = tensor.numpy()
    if not shape_fits(np.shape(array), spec.shape):
        raise ValueError(f"It gave a tensor of shape {tensor.shape} in the place of {spec}.")
    return array

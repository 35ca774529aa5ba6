"""Runs TensorFlow payloads one call at a time."""

import functools
from typing import Any

import tensorflow as tf

from fedplug import FunctionType, SequenceType, TensorType, Type, ir, values
from fedplug.extend import Effect, next_key
from fedplug.types import leaves
from fedplug_tensorflow import datasets, effects
from fedplug_tensorflow.graphs import runnable_program
from fedplug_tensorflow.specs import tensor_spec, to_tensor
from fedplug_tensorflow.staging import TensorFlowStager
from fedplug_tensorflow.tracing import source_line

_KEY = TensorType("uint64", [2])


class TensorFlowBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        spec = payload.type_signature
        function, inputs, outputs = _callable(payload.content, spec)
        given = values.flatten(argument, spec.parameter) if spec.parameter else []
        if len(given) < len(inputs):
            given.append(next_key(payload))
        try:
            results = function(*map(_to_tensorflow, given, inputs)) if outputs else []
        except tf.errors.OpError as error:
            if line := source_line(payload.content, error):
                error.add_note(f"The op was made at {line}.")
            raise
        return values.unflatten(map(_from_tensorflow, results, outputs), spec.result)

    def effect(self, payload: ir.Compiled) -> Effect:
        return effects.effect(payload.content)

    def unsafe_ops(self, payload: ir.Compiled) -> list[str]:
        return effects.unsafe_ops(payload.content)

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


def _to_tensorflow(value: Any, spec: Any) -> Any:
    if isinstance(spec, TensorType):
        return to_tensor(value, spec)
    return datasets.to_variant(value, spec.element)


def _from_tensorflow(tensor: Any, spec: Type) -> Any:
    if isinstance(spec, SequenceType):
        return datasets.DatasetSequence(tensor, spec.element)
    return tensor.numpy()

"""Runs TensorFlow payloads one call at a time."""

import functools
from typing import Any

import tensorflow as tf

from fedplug import SequenceType, TensorType, Type, ir, values
from fedplug.extend import Effect
from fedplug.types import leaves
from fedplug_tensorflow import datasets
from fedplug_tensorflow.effects import node_effects
from fedplug_tensorflow.graphs import read_program
from fedplug_tensorflow.specs import tensor_spec, to_tensor
from fedplug_tensorflow.staging import TensorFlowStager


class TensorFlowBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        function, inputs, outputs = _callable(payload)
        spec = payload.type_signature
        given = values.flatten(argument, spec.parameter) if spec.parameter else []
        results = function(*map(_to_tensorflow, given, inputs)) if outputs else []
        return values.unflatten(map(_from_tensorflow, results, outputs), spec.result)

    def effect(self, payload: ir.Compiled) -> Effect:
        return _effect(payload)

    def stager(self) -> TensorFlowStager:
        return TensorFlowStager()


@functools.lru_cache(maxsize=512)
def _effect(payload: ir.Compiled) -> Effect:
    effects = (effect for _, effect in node_effects(read_program(payload).graph_def))
    return max(effects, default=Effect.NONE)


@functools.lru_cache(maxsize=512)
def _callable(payload: ir.Compiled) -> tuple[Any, list[Type], list[Type]]:
    program, spec = read_program(payload), payload.type_signature
    inputs = leaves(spec.parameter) if spec.parameter else []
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

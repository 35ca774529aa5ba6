"""Runs TensorFlow payloads one call at a time."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import tensorflow as tf

from fedplug import FunctionType, SequenceType, TensorType, Type, ir, values
from fedplug.extend import Effect, next_key
from fedplug.ir.outlines import Outline
from fedplug.types import leaves
from fedplug.types.shapes import shape_fits
from fedplug_tensorflow import effects, outlines
from fedplug_tensorflow.data.draining import drain
from fedplug_tensorflow.data.sequences import DatasetSequence, Feed, raise_from_feeds, to_variant
from fedplug_tensorflow.graphs import KEY, Program, runnable_program
from fedplug_tensorflow.interrupting import cancellable
from fedplug_tensorflow.lifting.splitting import split_fold
from fedplug_tensorflow.light import light_sessions
from fedplug_tensorflow.payloads import source_line
from fedplug_tensorflow.rewrites.dataset_functions import keep_on_one_device
from fedplug_tensorflow.specs import tensor_spec, to_tensor
from fedplug_tensorflow.staging import TensorFlowStager


class TensorFlowBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        spec = payload.type_signature
        given = values.flatten(argument, spec.parameter) if spec.parameter else []
        program = runnable_program(payload.content)
        if sessions := light_sessions(program, spec):
            with contextlib.suppress(tf.errors.OpError):  # The eager call will explain it.
                arrays = sessions.run_here(list(map(np.asarray, given)))
                return values.unflatten(map(_checked, arrays, leaves(spec.result)), spec.result)
        if program.takes_key:
            given.append(next_key(payload))
        return values.unflatten(_Call(payload, given).results(), spec.result)

    def effect(self, payload: ir.Compiled) -> Effect:
        return effects.effect(payload.content)

    def outline(self, payload: ir.Compiled) -> Outline:
        return outlines.outline(payload)

    def unsafe_ops(self, payload: ir.Compiled) -> list[str]:
        return effects.unsafe_ops(payload.content)

    def drain(self, sequences: Sequence[Any], element: Type, whole: bool) -> values.Nested | None:
        return drain(sequences, element, whole)

    def split_fold(self, payload: ir.Compiled) -> ir.Node:
        return split_fold(payload)

    def stager(self) -> TensorFlowStager:
        return TensorFlowStager()


class _Call:
    """One call of a payload. A dataset that it returns may have it run again."""

    def __init__(self, payload: ir.Compiled, given: list[Any]) -> None:
        self._payload, self._given, self._feeds = payload, given, list[Feed]()
        program = runnable_program(payload.content)
        if program.shares_state and program.takes_key:
            program = program.seeded(given[-1])
        build = _function if program.shares_state else _kept_function
        self._function, self._inputs, self._outputs = build(program, payload.type_signature)

    def results(self) -> list[Any]:
        """Returns the leaves of the result."""
        return [
            self._sequence(position, tensor, leaf.element)
            if isinstance(leaf, SequenceType)
            else _checked(tensor.numpy(), leaf)
            for position, (tensor, leaf) in enumerate(zip(self._run(), self._outputs, strict=True))
        ]

    def _run(self) -> list[Any]:
        pairs = zip(self._given, self._inputs, strict=True)
        tensors = [_to_tensorflow(*pair, self._feeds) for pair in pairs]
        try:
            return list(self._function(*tensors)) if self._outputs else []
        except tf.errors.OpError as error:
            raise_from_feeds(self._feeds)
            if line := source_line(self._payload.content, error):
                error.add_note(f"The op was made at {line}.")
            raise

    def _sequence(self, position: int, variant: Any, element: Type) -> DatasetSequence:
        effect = effects.effect(self._payload.content)
        derived = any(isinstance(v, DatasetSequence) and v.replays for v in self._given)
        replays = effect is Effect.RANDOM or (effect is Effect.NONE and derived)
        return DatasetSequence(
            self._payload,
            lambda: self._run()[position] if replays else variant,
            element,
            replays,
            self._feeds,
        )


def _function(program: Program, spec: FunctionType) -> tuple[Any, list[Type], list[Type]]:
    inputs = (leaves(spec.parameter) if spec.parameter else []) + [KEY] * program.takes_key
    if not tf.config.get_visible_devices("GPU"):
        program = attrs.evolve(program, graph_def=keep_on_one_device(program.graph_def))
    function = tf.compat.v1.wrap_function(
        lambda *tensors: program.inline(tensors), list(map(tensor_spec, inputs))
    )
    return cancellable(function), inputs, leaves(spec.result)


_kept_function = functools.lru_cache(maxsize=512)(_function)


def _to_tensorflow(value: Any, spec: Any, feeds: list[Feed]) -> Any:
    if isinstance(spec, TensorType):
        return to_tensor(value, spec)
    return to_variant(value, spec.element, feeds)


def _checked(array: Any, spec: Any) -> Any:
    """A graph may state a shape, as with `set_shape`, that nothing holds it to."""
    if not shape_fits(np.shape(array), spec.shape):
        raise ValueError(f"It gave a tensor of shape {np.shape(array)} in the place of {spec}.")
    return array

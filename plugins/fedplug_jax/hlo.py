"""Runs the `xla` payloads that TensorFlow Federated saved, which hold an HLO module."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend import backend as xla
from jax.extend.mlir import hlo_to_stablehlo
from jax.extend.mlir import ir as mlir
from jax.interpreters.mlir import make_ir_context

from fedplug import ir, values
from fedplug.extend import Effect, interruptibly
from fedplug.ir.outlines import Outline
from fedplug.serialization import computation_pb2 as pb
from fedplug_jax import isolation
from fedplug_jax.safety import Findings, examine


class HloBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        return interruptibly(lambda: self._call(payload, argument))

    def _call(self, payload: ir.Compiled, argument: Any) -> Any:
        (executable, inputs, outputs), spec = _compile(payload), payload.type_signature
        given = [] if spec.parameter is None else values.flatten(argument, spec.parameter)
        by_position = dict(zip(inputs, given, strict=True))
        with jax.enable_x64(True):
            device = executable.local_devices()[0]
            results = executable.execute(
                [jax.device_put(by_position[position], device) for position in range(len(given))]
            )
        return values.unflatten([np.asarray(results[index]) for index in outputs], spec.result)

    def effect(self, payload: ir.Compiled) -> Effect:
        return _findings(payload).effect

    def outline(self, payload: ir.Compiled) -> Outline:
        return isolation.outline(payload)

    def unsafe_ops(self, payload: ir.Compiled) -> list[str]:
        return list(_findings(payload).unsafe_ops)


def _message(payload: ir.Compiled) -> pb.Xla:
    assert isinstance(payload.content, bytes)
    return pb.Xla.FromString(payload.content)


def read_module(payload: ir.Compiled) -> Any:
    return mlir.Module.parse(
        hlo_to_stablehlo(_message(payload).hlo_module.value), make_ir_context()
    )


def _positions(binding: pb.Xla.Binding) -> Iterator[int]:
    if binding.HasField("tensor"):
        yield binding.tensor.index
    for element in binding.struct.element:
        yield from _positions(element)


@functools.lru_cache(maxsize=512)
def _findings(payload: ir.Compiled) -> Findings:
    try:
        module = read_module(payload)
    except Exception:  # What cannot be converted can never run, and a call says why.
        return Findings((), Effect.UNKNOWN)
    return examine(module)


@functools.lru_cache(maxsize=512)
def _compile(payload: ir.Compiled) -> tuple[Any, list[int], list[int]]:
    client = xla.get_backend()
    try:
        options = xla.get_compile_options(num_replicas=1, num_partitions=1)
        executable = client.compile_and_load(
            str(read_module(payload)), client.local_devices()[:1], options
        )
    except Exception as error:
        raise NotImplementedError(
            f"JAX {jax.__version__} cannot convert the XLA payload of type "
            f"{payload.type_signature}. Please trace it again, with `fedplug.jax.computation`."
        ) from error
    message = _message(payload)
    return executable, list(_positions(message.parameter)), list(_positions(message.result))

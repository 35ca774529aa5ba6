"""Runs JAX payloads one call at a time."""

import functools
from typing import Any

import jax
import numpy as np
from jax.interpreters.mlir import make_ir_context

from fedplug import ir, values
from fedplug.extend import Effect, Interruptible
from fedplug.ir.outlines import Outline
from fedplug_jax import isolation
from fedplug_jax.lockstep import JaxLockstepStager
from fedplug_jax.programs import Program, read_program
from fedplug_jax.safety import Findings, examine
from fedplug_jax.staging import JaxStager


class JaxBackend:
    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        program, spec = read_program(payload), payload.type_signature
        given = [] if spec.parameter is None else values.flatten(argument, spec.parameter)
        waiting = _waiting(program, tuple(map(np.shape, given)))
        return values.unflatten(waiting.run(lambda: _run(program, given)), spec.result)

    def effect(self, payload: ir.Compiled) -> Effect:
        return _findings(read_program(payload)).effect

    def outline(self, payload: ir.Compiled) -> Outline:
        return isolation.outline(payload)

    def unsafe_ops(self, payload: ir.Compiled) -> list[str]:
        return list(_findings(read_program(payload)).unsafe_ops)

    def stager(self) -> JaxStager:
        return JaxStager()

    def lockstep_stager(self) -> JaxLockstepStager:
        return JaxLockstepStager()


def _run(program: Program, given: list[Any]) -> list[Any]:
    with jax.enable_x64(program.wide):
        try:
            results = program.jitted(*given)
        except ValueError as error:
            if not str(error).startswith("Input shapes do not match"):
                raise
            raise ValueError(_size_problem(program, given)) from error
    if program.exported is None:
        # Callbacks run in the background, and must keep their order.
        jax.effects_barrier()  # type: ignore[no-untyped-call]
    return list(map(np.asarray, results))


@functools.lru_cache(maxsize=512)
def _waiting(program: Program, shapes: object) -> Interruptible:
    """Each set of shapes has its own, since its first call compiles."""
    return Interruptible(
        lambda: program.exported is None or "stablehlo.while" in program.exported.mlir_module()
    )


@functools.lru_cache(maxsize=512)
def _findings(program: Program) -> Findings:
    if program.exported is None:
        return Findings(("a callback or a custom call",), Effect.UNKNOWN)
    with make_ir_context():
        found = examine(program.exported.mlir_module(serialized=False))
    if program.exported.has_vjp():  # fedplug saves none, but `jax.grad` would run one.
        found = Findings((*found.unsafe_ops, "a saved derivative"), found.effect)
    has_effects = program.exported.ordered_effects or program.exported.unordered_effects
    return Findings(found.unsafe_ops, Effect.UNKNOWN) if has_effects else found


def _size_problem(program: Program, given: list[Any]) -> str:
    avals = program.exported.in_avals if program.exported else ()
    wanted, actual = (", ".join(str(list(a.shape)) for a in side) for side in (avals, given))
    return (
        f"It takes the shapes {wanted}, but got {actual}. Sizes of one name must be equal, and "
        "only code that has a result for an empty tensor can take one."
    )

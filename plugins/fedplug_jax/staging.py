"""The parts from which `compiled` builds a loop over clients in JAX."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from fedplug import StructType, TensorType, ir, values
from fedplug.extend import CannotStageError, interruptibly
from fedplug.types import STRING, dtype_kind
from fedplug.values import Array
from fedplug_jax import sizes
from fedplug_jax.programs import Program, on_cpu, read_program


class JaxStager:
    """Builds one XLA program. It is traced in 64-bit mode, since running totals are 64-bit."""

    xp = jnp
    needs_static = True

    def inline(self, payload: ir.Compiled, argument: Any) -> Any:
        program, spec = read_program(payload), payload.type_signature
        if program.exported is None:
            raise CannotStageError("a payload has a callback")
        given = [] if spec.parameter is None else values.flatten(argument, spec.parameter)
        return values.unflatten(self._apply(program, given), spec.result)

    def _apply(self, program: Program, given: list[Any]) -> Sequence[Any]:
        if program.traced is None and on_cpu() and program.convolves:
            raise CannotStageError("a loaded payload's convolutions would be slow in a loop")
        return program.jitted(*given)

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        array = jnp.asarray(tensor)
        # A cast to an integer could wrap, where the interpreter would raise. A cast upward would
        # hide lost digits: JAX divides int32 in float32, and NumPy in float64.
        if array.dtype != spec.dtype and (
            dtype_kind(spec.dtype) == "i"
            or not values.converts(array.dtype, spec.dtype)
            or array.dtype.itemsize < spec.dtype.itemsize
        ):
            raise CannotStageError(f"a kernel gives {array.dtype} in the place of {spec}")
        if not spec.is_assignable_from(TensorType(spec.dtype, array.shape)):
            raise CannotStageError(f"a kernel gives the shape {array.shape} in the place of {spec}")
        return jnp.asarray(array, spec.dtype)

    def take(self, buffer: Any, start: Any, count: Any = None) -> Any:
        rows = lax.dynamic_slice_in_dim(buffer, start, count or 1, allow_negative_indices=False)
        return rows[0] if count is None else rows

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
        def step(index: Any, carried: tuple[list[Any], list[Any]]) -> tuple[list[Any], list[Any]]:
            state, rows = body(index, carried[0])
            stacks = [
                lax.dynamic_update_index_in_dim(
                    stack, row, index - start, 0, allow_negative_indices=False
                )
                for stack, row in zip(carried[1], rows, strict=True)
            ]
            return list(map(self.conform, state, state_types)), stacks

        stacks = [jnp.zeros((capacity, *(spec.shape or ())), spec.dtype) for spec in row_types]
        first = list(map(self.conform, state, state_types)), stacks
        state, stacks = lax.fori_loop(jnp.int32(start), jnp.int32(stop), step, first)
        return state, stacks

    def switch(self, index: Any, branches: Sequence[Callable[[], list[Any]]]) -> list[Any]:
        return list(lax.switch(index, branches))

    def jit(
        self, function: Callable[..., list[Any]], types: Sequence[TensorType], static: bool
    ) -> Callable[[Sequence[Array], int], list[Array]]:
        if not static:
            raise CannotStageError("JAX compiles a loop only for fixed shapes and much work")
        if any(spec.dtype == STRING for spec in types):
            raise CannotStageError("JAX has no strings")
        with jax.enable_x64(True):
            lowered = jax.jit(function).lower(*sizes.shapes(StructType(types), ()))
        compiled = interruptibly(lowered.compile)

        # XLA keeps one pool of threads for the whole process, so `cores` cannot be honoured.
        def run(arrays: Sequence[Array], cores: int) -> list[Array]:
            with jax.enable_x64(True):
                return self._results(compiled(*arrays))

        return lambda arrays, cores: interruptibly(lambda: run(arrays, cores))

    def _results(self, tensors: Sequence[Any]) -> list[Any]:
        return list(map(np.asarray, tensors))

"""The parts from which `compiled` runs many clients at once, under `jax.vmap`."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from fedplug.extend import CannotStageError
from fedplug.values import Array
from fedplug_jax import jaxprs
from fedplug_jax.programs import Program, on_cpu
from fedplug_jax.staging import JaxStager

_LANES = "fedplug_lanes"
# An array is sent in pages, which end at these 4096ths of it. Small pages come first, so that
# little data makes a small copy.
_PAGE_ENDS = (1, 8, 64, *range(256, 4097, 256))


class JaxLockstepStager(JaxStager):
    @property
    def on_accelerator(self) -> bool:
        return not on_cpu()

    def _apply(self, program: Program, given: list[Any]) -> Sequence[Any]:
        if program.traced is None:
            raise CannotStageError("JAX cannot vectorise a payload that was loaded")
        # On the values of an idle lane, or in a branch that is not taken, it might never end.
        if any(e.primitive.name == "while" for e in jaxprs.equations(program.traced.jaxpr)):
            raise CannotStageError("a payload has a loop whose length is not fixed")
        return program.specialised(*given)

    def across(self, function: Callable[..., list[Any]], *stacks: Any) -> list[Any]:
        return jax.vmap(function, axis_name=_LANES)(*stacks)

    def greatest(self, number: Any) -> Any:
        return lax.pmax(number, _LANES)  # type: ignore[no-untyped-call]

    def repeat(
        self,
        condition: Callable[[list[Any]], Any],
        body: Callable[[list[Any]], list[Any]],
        state: list[Any],
    ) -> list[Any]:
        return lax.while_loop(condition, body, state)

    def send(self, arrays: Sequence[Array]) -> list[Any]:
        with jax.enable_x64(True):
            return list(jax.device_put(arrays))

    def send_start(self, array: Array, length: int) -> Any:
        ends = dict.fromkeys(len(array) * end // _PAGE_ENDS[-1] for end in (0, *_PAGE_ENDS))
        pages = list(itertools.pairwise(ends))
        sent = self.send([array[start:end] for start, end in pages if start < length])
        with jax.enable_x64(True):
            blanks = [_blank(end - start, array.dtype) for start, end in pages[len(sent) :]]
            return _joined(*sent, *blanks).block_until_ready()

    def fetch(self, tensors: Sequence[Any]) -> list[Array]:
        return list(jax.device_get(tensors))

    def _results(self, tensors: Sequence[Any]) -> list[Any]:
        return list(tensors)


@functools.lru_cache(maxsize=64)
def _blank(length: int, dtype: Any) -> Any:
    return jax.device_put(np.zeros(length, dtype))


@jax.jit
def _joined(*pages: Any) -> Any:
    return jnp.concatenate(pages)

"""The ways to run a range of a stage's clients that need no backend's help."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from fedplug import TensorType, Type, values
from fedplug.extend import AtClient, EagerEngine
from fedplug.types import tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import StageCode
from fedplug_strategies.compiled.stage import Stage

# The most elements that a vectorised batch of clients holds in one array: it stays in the cache.
_VECTOR_ELEMENTS = 1 << 16


class Runner(Protocol):
    """Runs the clients of one call of a stage."""

    def batch_end(self, start: int, stop: int) -> int:
        """Returns how far towards `stop` one call of `run` can go."""

    def run(self, total: Any, start: int, stop: int) -> tuple[Any, Sequence[Any]]:
        """Folds a range of clients into `total`. Also returns the values that each keeps."""


class Interpreted:
    """One client at a time. It runs anything."""

    def __init__(self, stage: Stage, code: StageCode) -> None:
        self._step = AtClient(
            code.on(EagerEngine(code.plugins), code.shared(stage)).step, stage.draws
        )
        self._first = stage.first
        self._rows = values.Zipped(stage.columns, stage.count)

    def batch_end(self, start: int, stop: int) -> int:
        return stop

    def run(self, total: Any, start: int, stop: int) -> tuple[Any, Sequence[Any]]:
        kept = []
        for index, row in enumerate(self._rows[start:stop], self._first + start):
            total, own = self._step(index, total, row)
            kept.append(own)
        return total, kept


class _VectorEngine(EagerEngine):
    """Every tensor has a last axis for the clients, so operands broadcast as they did without."""

    def constant(self, value: Array) -> Any:
        return value[..., None]

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        return values.to_array(tensor, TensorType(spec.dtype, [*(spec.shape or ()), None]))


@functools.lru_cache(maxsize=1024)
def elements_in(spec: Type) -> int:
    """Returns the number of elements in a value of known shape."""
    return sum(math.prod(size or 0 for size in leaf.shape or ()) for leaf in tensor_leaves(spec))


def _each(function: Any, value: Any, spec: Type) -> Any:
    return values.unflatten(map(function, values.flatten(value, spec)), spec)


def _for_all(value: Any, spec: Type) -> Any:
    return _each(lambda leaf: np.asarray(leaf)[..., None], value, spec)


@attrs.define
class Vectorised:
    """Many clients in each NumPy operation. Each is a shard, and neighbours merge in pairs."""

    _stage: Stage
    _code: StageCode

    def batch_end(self, start: int, stop: int) -> int:
        size = elements_in(self._code.column_type) + elements_in(self._code.types.total)
        return min(stop, start + max(1, _VECTOR_ELEMENTS // max(1, size)))

    def run(self, total: Any, start: int, stop: int) -> tuple[Any, Sequence[Any]]:
        try:
            return self._all_at_once(total, start, stop)
        except Exception as error:
            failure = error
        # That cannot say which client failed. Going one by one raises that client's own error.
        Interpreted(self._stage, self._code).run(total, start, stop)
        raise failure

    def _all_at_once(self, total: Any, start: int, stop: int) -> tuple[Any, Sequence[Any]]:
        stage, code, count = self._stage, self._code, stop - start
        shared = _for_all(code.shared(stage), code.shared_type)
        bound, spec = code.on(_VectorEngine(code.plugins), shared), code.types.total
        rows = values.stack(values.Zipped(stage.columns, stage.count)[start:stop], code.column_type)
        inputs = _each(lambda leaf: np.moveaxis(leaf, 0, -1), rows, code.column_type)
        totals, kept = bound.step(_for_all(stage.zero, spec), inputs)

        def spread(leaf: Array, width: int) -> Array:
            return np.broadcast_to(leaf, (*leaf.shape[:-1], width))

        def pick(key: slice) -> Any:
            return _each(lambda leaf: spread(leaf, width)[..., key], totals, spec)

        width, leftovers = count, []
        while width:
            if width % 2:
                leftovers.append(pick(slice(width - 1, None)))
            totals = bound.merge(pick(slice(0, width - 1, 2)), pick(slice(1, None, 2)))
            width //= 2
        total = _for_all(total, spec)
        for leftover in reversed(leftovers):
            total = bound.merge(total, leftover)
        kept = _each(lambda leaf: np.moveaxis(spread(leaf, count), -1, 0), kept, code.types.kept)
        return _each(lambda leaf: leaf[..., 0], total, spec), values.unstack(
            kept, code.types.kept, count
        )

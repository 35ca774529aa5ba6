"""The loop over a shard's clients, written once over any backend's `Stager`."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import attrs
import numpy as np

from fedplug import TensorType, Type, ir, values
from fedplug.extend import CannotStageError, Closure, Draws, Effect, Stager, current_draws
from fedplug.types import is_static, leaves, tensor_leaves
from fedplug.values import Array
from fedplug_strategies.compiled.analysis import StageCode
from fedplug_strategies.compiled.packing import Column, PackedSequence, row_bytes

# The first client, the number of clients and the key.
HEADER = TensorType(np.int64), TensorType(np.int32), TensorType(np.uint64, [2])
_FLAG = TensorType(np.bool_)


@attrs.frozen
class Capacity:
    """What fits in one call. Under it, a loop's shapes are the same for any number of clients."""

    bytes: int
    clients: int

    def rows(self, buffer: TensorType) -> int:
        """Returns the length of a buffer. A buffer of offsets has one more than its rows."""
        return self.bytes // row_bytes(buffer) + 1

    def fitting(self, client_bytes: int) -> "Capacity":
        """Returns it with room for one such client."""
        size = self.bytes
        while size < client_bytes:
            size *= 4  # In long strides, since each new capacity is compiled anew.
        return Capacity(size, self.clients)

    def end(self, bytes_before: Array, start: int) -> int:
        """Returns the end of the clients that fit from `start` on."""
        limit = bytes_before[start] + self.bytes
        return min(int(np.searchsorted(bytes_before, limit, "right")) - 1, start + self.clients)


@attrs.frozen
class StagedEngine:
    """Runs local code on a stager's tensors."""

    stager: Stager
    static: bool
    # Whether batches of every size from 1 up share the code of the largest.
    pads: bool = attrs.field(default=False, kw_only=True)
    # What the client's code has asked to be true.
    required: list[Any] = attrs.field(factory=list, init=False)

    @property
    def xp(self) -> Any:
        return self.stager.xp

    def constant(self, value: Array) -> Any:
        return self.conform(self.xp.asarray(value), TensorType(value.dtype, value.shape))

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        return self.stager.conform(tensor, spec)

    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        return self.stager.inline(payload, argument)

    def stack(self, sequence: Any, element_type: Type) -> Any:
        if self.static or not is_static(element_type):
            raise CannotStageError("a kernel takes a whole sequence, whose shape is not fixed")

        def body(index: Any, state: list[Any]) -> tuple[list[Any], list[Any]]:
            return state, values.flatten(sequence.element(index), element_type)

        types = tensor_leaves(element_type)
        _, rows = self.stager.loop(sequence.start, sequence.stop, body, [], [], types)
        return values.unflatten(rows, element_type)

    def reduce(
        self, sequence: PackedSequence, zero: Any, op: Callable[[Any, Any], Any], spec: Type
    ) -> Any:
        if self.static and not is_static(spec):
            raise CannotStageError(f"a sequence is folded into {spec}, whose shape is not fixed")

        def body(index: Any, state: list[Any]) -> tuple[list[Any], list[Any]]:
            def step(size: int | None) -> list[Any]:
                element = sequence.read(index, size)
                with draws.within(index - sequence.start).activate():
                    return values.flatten(op(values.unflatten(state, spec), element), spec)

            sizes = sequence.sizes or (None,)
            if len(sizes) == 1:
                return step(sizes[0]), []
            position = self.stager.take(sequence.size_positions, index)
            if self.pads:
                return step(cast(Any, self.stager).bounded(position + 1, len(sizes))), []
            return self.stager.switch(position, [functools.partial(step, n) for n in sizes]), []

        draws, start = current_draws(), values.flatten(zero, spec)
        with self._for_each_element():
            state, _ = self.stager.loop(sequence.start, sequence.stop, body, start, carried(spec))
        return values.unflatten(state, spec)

    def map(self, sequence: PackedSequence, fn: Closure) -> PackedSequence:
        if fn.effect is not Effect.NONE:
            raise CannotStageError("a random function is mapped over a sequence")

        def read(index: Any, size: int | None) -> Any:
            with self._for_each_element():
                return fn(sequence.read(index, size))

        return attrs.evolve(sequence, read=read)

    def require(self, holds: Any, error: Callable[[], Exception]) -> None:
        self.required.append(holds)

    @contextlib.contextmanager
    def _for_each_element(self) -> Iterator[None]:
        """Only the loop over clients carries what is required."""
        before = len(self.required)
        yield
        if len(self.required) > before:
            raise CannotStageError("it checks each element of a sequence")


def carried(spec: Type) -> list[TensorType]:
    """Returns the tensors that hold a value in a loop."""
    if not all(isinstance(leaf, TensorType) for leaf in leaves(spec)):
        raise CannotStageError(f"a loop would have to carry a value of type {spec}")
    return tensor_leaves(spec)


def compile_loop(
    code: StageCode, stager: Stager, column: Column, capacity: Capacity | None, pads: bool = False
) -> Callable[[Sequence[Array], int], list[Array]]:
    """Compiles `(first client, count, key, *total, *shared, *buffers) -> (*total, *kept)`.

    With a `capacity`, every shape is fixed and the backend may make machine code. If it `pads`,
    sequences have every batch size from 1 up, and the stager has `bounded`. The result raises
    ArithmeticError if a client's code requires what is false.
    """
    total_type, kept_type, shared_type = code.types.total, code.types.kept, code.shared_type
    total_leaves, kept_leaves = carried(total_type), carried(kept_type)
    buffers = column.buffers
    if capacity:
        buffers = [TensorType(b.dtype, [capacity.rows(b), *(b.shape or ())[1:]]) for b in buffers]

    def shard(first_client: Any, count: Any, key: Any, *tensors: Any) -> list[Any]:
        given = iter(tensors)
        first = [next(given) for _ in total_leaves]
        engine = StagedEngine(stager, bool(capacity), pads=pads)
        bound = code.on(engine, values.unflatten(given, shared_type))
        read = column.reader(given, stager)

        def client(index: Any, state: list[Any]) -> tuple[list[Any], list[Any]]:
            number = stager.xp.astype(index, stager.xp.int64) + first_client
            with Draws(key).at(number).activate():
                total, kept = bound.step(values.unflatten(state[1:], total_type), read(index, None))
            fine = functools.reduce(stager.xp.logical_and, engine.required, state[0])
            engine.required.clear()
            return [fine, *values.flatten(total, total_type)], values.flatten(kept, kept_type)

        rows = capacity.clients if capacity else None
        state, kept = stager.loop(
            0, count, client, [np.True_, *first], [_FLAG, *total_leaves], kept_leaves, rows
        )
        return state + kept

    types = [*HEADER, *total_leaves, *carried(shared_type), *buffers]
    compiled = stager.jit(shard, types, static=bool(capacity))

    def run(arrays: Sequence[Array], cores: int) -> list[Array]:
        fine, *results = compiled(arrays, cores)
        if not fine:
            raise ArithmeticError("a check failed")
        return results

    return run

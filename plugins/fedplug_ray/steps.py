"""Steps: calls for a worker, kept for as long as their outputs may have to be made again."""

import itertools
import logging
import pickle
import weakref
from collections.abc import Callable, Container, Hashable
from typing import Any

import attrs
import numpy as np
import ray

from fedplug.extend import Code, Draws, current_draws
from fedplug_ray import actor, wire

logger = logging.getLogger("fedplug.ray")

# Ray's object store costs more than sending a smaller array to each worker.
_SMALLEST_STORED = 1 << 14

_numbers = itertools.count()
_loads: weakref.WeakKeyDictionary[Code, "Step"] = weakref.WeakKeyDictionary()
# A call's draws last as long as the call, within which no array changes. Each array is held
# beside its reference, so that its id is not used again.
_stored: weakref.WeakKeyDictionary[Draws, dict[int, tuple[Any, Any]]] = weakref.WeakKeyDictionary()


@attrs.frozen(eq=False)
class Step:
    """A pickled call. It is pickled once, so running it again gives the same draws."""

    name: str
    # Greater than that of each step that it needs.
    number: int
    call: bytes = attrs.field(repr=False)
    needs: frozenset["Step"] = attrs.field(repr=False)
    # References into Ray's object store.
    stored: tuple[Any, ...]
    # A reference to the memory of the call's large arrays, which a worker reads in place.
    buffers: Any
    # The bytes of the call and of those arrays.
    size: int

    def with_needs(self, done: Container["Step"]) -> list["Step"]:
        """Returns what a worker that has `done` some steps must run, in the order first run."""
        found, unseen = {self}, [self]
        while unseen:
            missing = [step for step in unseen.pop().needs - found if step not in done]
            found.update(missing)
            unseen += missing
        return sorted(found, key=lambda step: step.number)


@attrs.frozen
class Output:
    """A handle: what a step leaves with its worker. Pickled into a later step, it is that value."""

    step: Step
    index: int = 0


def make_step(name: str, operation: Callable[..., Any], *arguments: Any, shared: bool) -> Step:
    """Returns the step for a call. `shared` says that other workers get the same arrays."""
    needs, stored = set(), []

    def name_of(part: Any) -> Hashable | None:
        if type(part) is Code and operation is not actor.load:
            part = Output(_load(part))
        if type(part) is Output:
            needs.add(part.step)
            return part.step.number, part.index
        if shared and type(part) is np.ndarray and part.nbytes >= _SMALLEST_STORED:
            stored.append(_store(part))
            return len(stored) - 1
        return None

    buffers: list[pickle.PickleBuffer] = []
    # A program's step is kept for later calls, so it must not depend on this Ray's object store.
    in_band = shared or operation is actor.load
    call = wire.dumps((operation, *arguments), name_of, None if in_band else buffers)
    size = len(call) + sum(buffer.raw().nbytes for buffer in buffers)
    memory = ray.put(buffers) if buffers else ()
    return Step(name, next(_numbers), call, frozenset(needs), tuple(stored), memory, size)


def _load(code: Code) -> Step:
    if code not in _loads:
        _loads[code] = make_step("load", actor.load, code, shared=False)
    return _loads[code]


def _store(array: Any) -> Any:
    known = _stored.setdefault(current_draws(), {})
    if id(array) not in known:
        known[id(array)] = array, ray.put(array)
        logger.debug("Stored %(stored)d bytes for all workers.", {"stored": array.nbytes})
    return known[id(array)][1]

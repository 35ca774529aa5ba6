"""Where random draws come from.

Each call of a random payload gets a key, made from the seed, the call's number, the client's
index, the iteration of each enclosing loop and the payload's place in the program. None of these
depends on the strategy, on the shards or on timing, and no two calls have them all in common.
"""

import contextlib
import contextvars
import secrets
from collections.abc import Hashable
from typing import Any

import attrs
import numpy as np

from fedplug import ir
from fedplug.support.scoping import assigned

# The constants of SplitMix64 (Steele, Lea and Flood, 2014), with a step for each half of a key.
_STEPS = np.array([0x9E3779B97F4A7C15, 0xD1B54A32D192ED03], np.uint64)
_MULTIPLIERS = np.array([[0xBF58476D1CE4E5B9] * 2, [0x94D049BB133111EB] * 2], np.uint64)
_SERVER = -1


def _mixed(xp: Any, key: Any, label: Any) -> Any:
    key = key + xp.asarray(_STEPS) * xp.astype(xp.asarray(label + 2), xp.uint64)
    for shift, multiplier in zip((30, 27), _MULTIPLIERS, strict=True):
        key = xp.bitwise_xor(key, xp.bitwise_right_shift(key, shift)) * xp.asarray(multiplier)
    return xp.bitwise_xor(key, xp.bitwise_right_shift(key, 31))


@attrs.frozen(eq=False)
class Draws:
    """The source of keys for one piece of a call. Its parts may be a backend's tensors."""

    # Two uint64s, or the entropy that they are made from when a key is first needed.
    _root: Any
    _path: tuple[Any, ...] = ()
    _uses: dict[Hashable, int] = attrs.field(factory=dict)

    @classmethod
    def of_call(cls, seed: int | None = None, number: int = 0) -> "Draws":
        """Returns the server's draws in one call. With no seed they are unpredictable."""
        return cls((secrets.randbits(128) if seed is None else seed, number), (_SERVER,))

    def root(self) -> Any:
        """Returns the two uint64s that all its keys are made from."""
        if not isinstance(self._root, tuple):
            return self._root
        entropy, *numbers = self._root
        return np.random.SeedSequence(entropy, spawn_key=numbers).generate_state(2, np.uint64)

    def for_clients(self, function: object) -> "Draws":
        """Returns the draws for one run of `function` at the clients. Each takes `at(index)`."""
        run = self._count(getattr(function, "node", None))
        return Draws((*self._root, run, *self._path[1:]))

    def at(self, client: Any) -> "Draws":
        """Returns one client's draws."""
        return Draws(self._root, (client,))

    def within(self, iteration: Any) -> "Draws":
        """Returns the draws for one iteration of a loop."""
        path = (*self._path, iteration)
        # Traced code meets a payload once in each branch, of which only one will run.
        return (
            Draws(self._root, path, self._uses)
            if type(iteration) is int
            else Draws(self._root, path)
        )

    def key(self, site: int, xp: Any) -> Any:
        """Returns the key for the next call of the payload at `site`."""
        key = xp.asarray(self.root())
        for label in (*self._path, np.int64(site << 32 | self._count(site))):
            key = _mixed(xp, key, label)
        return key

    def _count(self, user: Hashable) -> int:
        """Tells apart the uses of one function by an intrinsic that calls it more than once."""
        place = (user, *(label for label in self._path if type(label) is int))
        self._uses[place] = count = self._uses.get(place, -1) + 1
        return count

    def activate(self) -> contextlib.AbstractContextManager[None]:
        """Makes these the current draws within a block."""
        return assigned(_current, self)


_current: contextvars.ContextVar[Draws | None] = contextvars.ContextVar("draws", default=None)


def current_draws() -> Draws:
    """Returns the draws of the code that is running."""
    return _current.get() or Draws.of_call()


def next_key(payload: ir.Compiled, xp: Any = np) -> Any:
    """Returns the two uint64s from which a backend must make this call's random numbers."""
    return current_draws().key(payload.site, xp)

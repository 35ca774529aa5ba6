"""`check_strategy`."""

import contextlib
import functools
import inspect
import secrets
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from fedplug.registry import registry
from fedplug.registry.protocols import Handle, Strategy
from fedplug.runtime import deployment
from fedplug.runtime.deployments import current_strategy
from fedplug.runtime.strategies import STRATEGY_METHODS, IncompleteStrategyError
from fedplug.support.blocking import run_blocking
from fedplug.testing import arguments
from fedplug.testing.arguments import CLIENT_COUNTS
from fedplug.testing.installing import plugins, scratch_pack
from fedplug.testing.laws import Law
from fedplug.testing.outcomes import require_same, run, samples
from fedplug.testing.sharding import sharded
from fedplug.types import TensorType

_MEMBER = TensorType(np.int64)


def check_strategy(strategy: str | Callable[..., Strategy] | Strategy, /, **options: Any) -> None:
    """Checks the laws of a strategy's five methods, and then runs sample programs on it.

    Args:
        strategy: Its name, its class or another factory, or an instance.
        options: The strategy's own.
    """
    with contextlib.ExitStack() as stack:
        if isinstance(strategy, str):
            name = label = strategy
        else:
            pack = scratch_pack("strategy")
            pack.strategy(pack.name, strategy if callable(strategy) else lambda: strategy)
            stack.enter_context(plugins(pack))
            name, label = pack.name, getattr(strategy, "__name__", type(strategy).__name__)
        law = functools.partial(Law, f"The strategy {label}")
        members = law("it has five async methods, and `simulation`")
        try:
            stack.enter_context(deployment(strategy=name, passes=[], **options))
        except IncompleteStrategyError as error:
            members.require(False, str(error))
        started = current_strategy(registry())
        _check_members(members, started)
        # Many clients first, since they show a fault of order most plainly.
        for count in reversed(CLIENT_COUNTS):
            run_blocking(_Check(law, started, count).all())
        _check_programs(law("programs give the same results as on one shard"))


def _check_members(law: Law, strategy: Strategy) -> None:
    for name in STRATEGY_METHODS:
        law.require(
            inspect.iscoroutinefunction(getattr(strategy, name)), f"Its `{name}` is not async."
        )
    simulation = getattr(strategy, "simulation", None)
    law.require(isinstance(simulation, bool), f"Its `simulation` is {simulation!r}.")


def _check_programs(law: Law) -> None:
    for program in samples().programs():
        spec = program.type_signature
        for count in CLIENT_COUNTS:
            case = arguments.made_up(spec.parameter, count)
            with sharded():
                wanted = run(program, case)
            setting = f"On the sample {program.__name__}, with {case},"
            require_same(law, setting, run(program, case), wanted, spec.result)


# The functions below are at the top level and hold no state, so that they can travel to a worker.

# For each map under way, the clients that it has run for in this process.
_visits: dict[str, list[int]] = {}


def _combine(token: str, own: Any, shared: Any) -> Any:
    _visits.get(token, []).append(int(own))
    return np.int64(own * 1000 + shared)


def _fail(member: Any) -> Any:
    raise ValueError("a client failed")


# A fold of these returns its own history.
_ZERO = ("zero",)


def _accumulate(total: Any, member: Any) -> Any:
    return "accumulate", total, member


def _merge(first: Any, second: Any) -> Any:
    return "merge", first, second


def _folded(history: Any) -> list[int]:
    """Returns the clients that a fold took in, in order."""
    match history:
        case ("zero",):
            return []
        case ("accumulate", total, member) if not isinstance(member, tuple):
            return [*_folded(total), int(member)]
        case ("merge", first, second):
            return _folded(first) + _folded(second)
    raise ValueError(f"{history!s:.200} is not a total made in that way.")


@attrs.frozen
class _Check:
    law: Callable[[str], Law]
    strategy: Strategy
    count: int

    @property
    def _values(self) -> list[int]:
        """Distinct, and in no order that sorting would keep."""
        return [(7 * client + 5) % 31 for client in range(self.count)]

    @property
    def _setting(self) -> str:
        return f"With {self.count} clients"

    async def all(self) -> None:
        law = self.law("`gather` returns what was scattered, in client order")
        with law.on_error(self._setting):
            own = await self.strategy.scatter(list(map(np.int64, self._values)), _MEMBER)
        await self._require_holds(law, own, self._values)
        law = self.law("`replicate` gives every client the value")
        with law.on_error(self._setting):
            shared = await self.strategy.replicate(np.int64(42), _MEMBER, self.count)
        await self._require_holds(law, shared, [42] * self.count)
        await self._map(own, shared)
        await self._fold(own)
        await self._require_holds(self.law("a handle can be used again"), own, self._values)
        await self._failure(own)

    async def _require_holds(self, law: Law, handle: Handle, wanted: list[int]) -> None:
        with law.on_error(self._setting):
            found = list(map(int, await self.strategy.gather(handle)))
        law.require(found == wanted, f"{self._setting} it gave {found}, not {wanted}.")

    async def _map(self, own: Handle, shared: Handle) -> None:
        law = self.law("`map` calls the function on each client's own values")
        token = secrets.token_hex()
        visits = _visits[token] = []
        try:
            with law.on_error(self._setting):
                mapped = await self.strategy.map(functools.partial(_combine, token), own, shared)
            for _ in range(2):  # A lazy strategy must not run it again for each reader.
                await self._require_holds(law, mapped, [v * 1000 + 42 for v in self._values])
        finally:
            del _visits[token]
        # Calls in another process cannot be seen from here.
        self.law("`map` runs once for each client").require(
            len(visits) == len(set(visits)), f"{self._setting} it ran {len(visits)} times."
        )

    async def _fold(self, own: Handle) -> None:
        law = self.law("`fold` accumulates each shard from `zero`, and joins shards with `merge`")
        with law.on_error(self._setting):
            found = _folded(await self.strategy.fold(own, _ZERO, _accumulate, _merge))
        evidence = f"{self._setting} it took in {found}, not {self._values}."
        self.law("`fold` takes in each client once").require(
            sorted(found) == sorted(self._values), evidence
        )
        self.law("`fold` keeps client order, and `merge` runs in shard order").require(
            found == self._values, evidence
        )

    async def _failure(self, own: Handle) -> None:
        law = self.law("a client's error reaches the caller, with its class")
        try:
            await self.strategy.gather(await self.strategy.map(_fail, own))
        except ValueError:
            return
        except Exception as error:
            law.broken(f"A ValueError became a {type(error).__name__}.", error)
        law.require(not self.count, f"{self._setting} it raised nothing.")

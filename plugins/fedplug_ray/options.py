"""The strategy's options, checked before Ray is touched."""

import math
from collections.abc import Callable
from typing import Any

import attrs


def _must_be(wanted: str, holds: Callable[[Any], bool]) -> Callable[[Any, Any, Any], None]:
    def check(_: object, option: Any, value: Any) -> None:
        if not holds(value):
            raise ValueError(f"The option `{option.name}` must be {wanted}, not {value!r}.")

    return check


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


_optional = attrs.validators.optional
_AMOUNT = _must_be("a number, 0 or more", _is_amount)
_SECONDS = _must_be("a positive number of seconds", lambda v: _is_amount(v) and v > 0)
_POSITIVE = _must_be("a positive integer", lambda v: type(v) is int and v > 0)
_COUNT = _must_be("an integer, 0 or more", lambda v: type(v) is int and v >= 0)
_ADDRESS = _must_be(
    '"host:port" or "auto"',
    lambda v: v == "auto" or (type(v) is str and "//" not in v and v.split(":")[-1].isdigit()),
)


@attrs.frozen
class Options:
    """See `on_ray`."""

    shards: int | None = attrs.field(validator=_optional(_POSITIVE))
    address: str | None = attrs.field(validator=_optional(_ADDRESS))
    cpus_per_worker: float | None = attrs.field(validator=_optional(_AMOUNT))
    gpus_per_worker: float = attrs.field(validator=_AMOUNT)
    timeout: float | None = attrs.field(validator=_optional(_SECONDS))
    start_timeout: float = attrs.field(validator=_SECONDS)
    retries: int = attrs.field(validator=_COUNT)

    @property
    def reserved(self) -> dict[str, float]:
        """What each worker holds, by Ray's names. Ray gives one CPU to an actor with a GPU."""
        cpus = self.cpus_per_worker
        amounts = {"CPU": int(self.gpus_per_worker > 0) if cpus is None else cpus}
        amounts["GPU"] = self.gpus_per_worker
        return {name: amount for name, amount in amounts.items() if amount}

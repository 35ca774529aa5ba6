"""The settings of a deployment, and where they come from."""

import contextlib
import contextvars
import functools
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from fedplug.support.scoping import assigned

DEFAULT_STRATEGY = "compiled"

_NAMES = Sequence[str]
_ACCEPTED: dict[str, tuple[Any, str]] = {
    "strategy": (str, "a strategy's name"),
    "num_clients": (int, "an integer"),
    "seed": (int, "an integer"),
    "passes": (_NAMES, 'a list such as ["+added", "-removed"]'),
    "prefer": (_NAMES, "a list of plugin names"),
    "disable": (_NAMES, "a list of plugin names and URIs"),
}


@attrs.frozen
class Settings:
    """How computations run. `options` go to the strategy."""

    strategy: str = DEFAULT_STRATEGY
    num_clients: int | None = None
    seed: int | None = None
    passes: tuple[str, ...] = ()
    prefer: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    options: Mapping[str, Any] = attrs.field(factory=dict)
    # Numbers the calls since the seed was set.
    calls: Iterator[int] = attrs.field(factory=itertools.count, eq=False)

    def updated(self, **given: Any) -> "Settings":
        """Returns these settings with the `given` ones in their place. None leaves one as it is."""
        given = {name: value for name, value in given.items() if value is not None}
        changes = {name: _checked(name, given.pop(name)) for name in _ACCEPTED if name in given}
        if "seed" in changes:
            changes["calls"] = itertools.count()
        # One strategy's options mean nothing to another.
        kept = self.options if changes.get("strategy", self.strategy) == self.strategy else {}
        return attrs.evolve(self, options={**kept, **given}, **changes)


def _checked(name: str, value: Any) -> Any:
    import typeguard  # Imported late, since a program that sets nothing need not wait for it.

    annotation, description = _ACCEPTED[name]
    if annotation is _NAMES and isinstance(value, str):
        value = [value]
    elif annotation is int and hasattr(value, "__index__"):
        value = value.__index__()
    every_item = typeguard.CollectionCheckStrategy.ALL_ITEMS
    try:
        typeguard.check_type(value, annotation, collection_check_strategy=every_item)
    except typeguard.TypeCheckError:
        raise TypeError(f"The setting `{name}` must be {description}, not {value!r}.") from None
    if annotation is int and value < 0:
        raise ValueError(f"The setting `{name}` cannot be negative, but it is {value}.")
    return tuple(value) if annotation is _NAMES else value


_VARIABLES = {name: f"FEDPLUG_{name.upper()}" for name in _ACCEPTED}


@functools.lru_cache(maxsize=8)
def _from_environment(*texts: str | None) -> Settings:
    given: dict[str, Any] = {}
    for name, text in zip(_VARIABLES, texts, strict=True):
        annotation, description = _ACCEPTED[name]
        if text and annotation is _NAMES:
            given[name] = text.replace(",", " ").split()
        elif text:
            try:
                given[name] = annotation(text.strip())
            except ValueError:
                raise ValueError(
                    f"{_VARIABLES[name]} must be {description}, not {text!r}."
                ) from None
    return Settings().updated(**given)


_current: contextvars.ContextVar[Settings | None] = contextvars.ContextVar("settings", default=None)


def current_settings() -> Settings:
    """Returns the innermost deployment's settings, or else those of the environment."""
    return _current.get() or _from_environment(*map(os.environ.get, _VARIABLES.values()))


def using_settings(settings: Settings) -> contextlib.AbstractContextManager[None]:
    """Makes `settings` the current ones within a block."""
    return assigned(_current, settings)

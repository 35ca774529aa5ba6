"""What one source says: some keywords, the variables, or a table of the file."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from fedplug.support.naming import suggest

NAMES = Sequence[str]
# Each setting's type, and that type in words. Any other name is an option of a strategy.
SETTINGS: dict[str, tuple[Any, str]] = {
    "profile": (str, "a profile's name"),
    "strategy": (str, "a strategy's name"),
    "num_clients": (int, "an integer"),
    "seed": (int, "an integer"),
    "passes": (NAMES, 'a list such as ["+added", "-removed"]'),
    "prefer": (NAMES, "a list of plugin names"),
    "disable": (NAMES, "a list of plugin names and URIs"),
}


@attrs.frozen(eq=False)
class Layer:
    """The keywords of one deployment. Other sources differ in how their messages read."""

    values: Mapping[str, Any] = attrs.field(factory=dict)
    # The strategy that its options are for. With None, each is for any strategy that takes it.
    strategy: str | None = None

    def origin(self, name: str) -> str | None:
        """Says where `name` is set, unless that is in the caller's own code."""
        return None

    def hint(self, name: str, options: set[str]) -> str:
        """Suggests what an unknown `name` might have meant, given the strategies' `options`."""
        return suggest(name, {*SETTINGS, *options})

    def checked(self) -> Self:
        """Returns this layer with its settings in their usual types, or raises."""
        values = {name: self._checked(name, value) for name, value in self.values.items()}
        return attrs.evolve(self, values=values)

    def _checked(self, name: str, value: Any) -> Any:
        value = int(value) if isinstance(value, np.integer) else value
        if name not in SETTINGS:
            return value
        annotation, description = SETTINGS[name]
        if annotation is NAMES and isinstance(value, str):
            value = [value]
        subject = self.origin(name) or f"The setting `{name}`"
        if not _is_of_type(value, annotation):
            # Only keywords have Python types. Elsewhere, the text is what is wrong.
            kind = ValueError if self.origin(name) else TypeError
            raise kind(f"{subject} must be {description}, not {value!r}.")
        if annotation is int and value < 0:
            raise ValueError(f"{subject} cannot be negative, but it is {value}.")
        return tuple(value) if annotation is NAMES else value


def _is_of_type(value: Any, annotation: Any) -> bool:
    import typeguard  # Imported late, since a program that sets nothing need not wait for it.

    every_item = typeguard.CollectionCheckStrategy.ALL_ITEMS
    try:
        typeguard.check_type(value, annotation, collection_check_strategy=every_item)
    except typeguard.TypeCheckError:
        return False
    return not isinstance(value, bool)

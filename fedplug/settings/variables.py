"""Settings from `FEDPLUG_*` variables."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any

import attrs

from fedplug.settings.layers import NAMES, SETTINGS, Layer

_PREFIX = "FEDPLUG_"
# Variables that are neither settings nor options.
_RESERVED = {"config", "traceback"}

_seen: tuple[dict[Any, Any], tuple[tuple[str, str], ...]] = ({}, ())


def variable(name: str) -> str:
    """Returns the variable for a setting or an option."""
    return _PREFIX + name.upper()


@attrs.frozen(eq=False)
class Variables(Layer):
    def origin(self, name: str) -> str:
        return variable(name)

    def hint(self, name: str, options: set[str]) -> str:
        # Names are matched bare, since the prefix would make them all look alike.
        bare = super().hint(name, options | _RESERVED)
        return re.sub(r"'(\w+)'", lambda found: variable(found[1]), bare)


def our_variables() -> tuple[tuple[str, str], ...]:
    """Returns the name, less its prefix, and the text of each variable that is not blank."""
    global _seen
    # Every call comes here. Decoding the environment takes 30 times as long as comparing it.
    raw: Any = getattr(os.environ, "_data", os.environ)
    if raw != _seen[0]:
        copy = dict(raw)
        names = sorted(name for name in os.environ if name.startswith(_PREFIX))
        texts = ((n.removeprefix(_PREFIX).lower(), os.environ.get(n, "").strip()) for n in names)
        _seen = copy, tuple((name, text) for name, text in texts if text)
    return _seen[1]


def parse_variables(texts: Iterable[tuple[str, str]]) -> Variables:
    """Reads what `our_variables` gives."""
    values = {name: _value(name, text) for name, text in texts if name not in _RESERVED}
    return Variables(values).checked()


def _value(name: str, text: str) -> Any:
    annotation = SETTINGS[name][0] if name in SETTINGS else None
    if annotation is str:
        return text
    try:
        if annotation is int:
            return int(text)
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return text.replace(",", " ").split() if annotation is NAMES else text

"""Objects that are imported only when they are used."""

import importlib
import operator
from typing import Any


def resolve(target: object) -> Any:
    """Imports `target` if it is a "module" or "module:attribute" string."""
    if not isinstance(target, str):
        return target
    name, _, attribute = target.partition(":")
    module = importlib.import_module(name)
    return operator.attrgetter(attribute)(module) if attribute else module

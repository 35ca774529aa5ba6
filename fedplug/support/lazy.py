"""Objects that are imported only when they are used."""

import pkgutil
from typing import Any


def resolve(target: object) -> Any:
    """Imports `target` if it is a "module" or "module:attribute" string."""
    return pkgutil.resolve_name(target) if isinstance(target, str) else target

"""The way into the modules that need JAX, which may not be installed."""

import importlib.util
import pkgutil
from typing import Any


def load(target: str) -> Any:
    """Imports a "module:attribute", or says how to install what it needs."""
    for package in ("jax", "flatbuffers"):
        if importlib.util.find_spec(package) is None:
            raise ModuleNotFoundError(
                f"JAX computations need {package}. Install it with `pip install 'fedplug[jax]'`.",
                name=package,
            )
    return pkgutil.resolve_name(target)

"""Federated computation, in which every intrinsic, pass, strategy and backend is a plugin."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from fedplug import executors, extend, ir, structure, templates, testing, types
from fedplug.compiler import run_passes
from fedplug.runtime import create_executor, deployment, explain, load, save
from fedplug.support.aliases import AliasFinder
from fedplug.support.version import installed_version as _version
from fedplug.tracing import Computation, ContextError, Value, federated_computation, to_value
from fedplug.types import (
    CLIENTS,
    SERVER,
    FederatedType,
    FunctionType,
    SequenceType,
    StructType,
    StructWithPythonType,
    TensorType,
    Type,
    parse_type,
    to_type,
)
from fedplug.types.spellings import no_attribute
from fedplug.values import ClientReference

# Lets each shard's session have its own thread pool, and leaves the user's own ops every core.
# It is read once, at TensorFlow's first op, which often comes before any plugin is loaded.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
# Plugins' exports are no files of this package, and `import fedplug.learning` should work.
sys.meta_path.insert(0, AliasFinder(__name__, __path__))

if TYPE_CHECKING:
    # For editors and type checkers. At run time these are plugins' exports like any other.
    import fedplug_jax.api
    import fedplug_learning.aggregators
    import fedplug_learning.api
    import fedplug_learning.simulation
    import fedplug_python.api
    import fedplug_tensorflow.api
    from fedplug_intrinsics.api import *  # noqa: F403

    aggregators = fedplug_learning.aggregators
    jax = fedplug_jax.api
    learning = fedplug_learning.api
    python = fedplug_python.api
    simulation = fedplug_learning.simulation
    tensorflow = fedplug_tensorflow.api

__all__ = [
    "CLIENTS",
    "SERVER",
    "ClientReference",
    "Computation",
    "ContextError",
    "FederatedType",
    "FunctionType",
    "SequenceType",
    "StructType",
    "StructWithPythonType",
    "TensorType",
    "Type",
    "Value",
    "create_executor",
    "deployment",
    "executors",
    "explain",
    "extend",
    "federated_computation",
    "ir",
    "load",
    "parse_type",
    "run_passes",
    "save",
    "structure",
    "templates",
    "testing",
    "to_type",
    "to_value",
    "types",
]


def __getattr__(name: str) -> Any:
    if name == "serialization":  # Protobuf loads only if it is needed.
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        return _version()
    if name.startswith("_"):
        raise no_attribute(__name__, name)
    exports = extend.registry().exports
    if name not in exports:
        raise no_attribute(__name__, name, exports.why_missing(name))
    return exports[name].load()


def __dir__() -> list[str]:
    return sorted({*__all__, "serialization", *extend.registry().exports})

"""Federated computation, in which every intrinsic, pass, strategy and backend is a plugin."""

import importlib
from typing import TYPE_CHECKING, Any

from fedplug import executors, extend, ir, testing, types
from fedplug.compiler import run_passes
from fedplug.runtime import create_executor, deployment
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

if TYPE_CHECKING:
    # For editors and type checkers. At run time these are plugins' exports like any other.
    from fedplug_intrinsics.api import *  # noqa: F403
    from fedplug_tensorflow import api as tensorflow  # noqa: F401

__all__ = [
    "CLIENTS",
    "SERVER",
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
    "extend",
    "federated_computation",
    "ir",
    "parse_type",
    "run_passes",
    "testing",
    "to_type",
    "to_value",
    "types",
]


def __getattr__(name: str) -> Any:
    if name == "serialization":  # Protobuf loads only if it is needed.
        return importlib.import_module(f"{__name__}.{name}")
    if name.startswith("_"):
        raise AttributeError(f"module 'fedplug' has no attribute {name!r}")
    exports = extend.registry().exports
    if name not in exports:
        raise AttributeError(
            f"module 'fedplug' has no attribute {name!r}. {exports.why_missing(name)}"
        )
    return exports[name].load()


def __dir__() -> list[str]:
    return sorted({*__all__, "serialization", *extend.registry().exports})

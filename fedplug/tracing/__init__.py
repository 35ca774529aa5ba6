"""From Python functions to typed IR."""

from fedplug.tracing.computation import Computation
from fedplug.tracing.context import ContextError
from fedplug.tracing.federated import federated_computation
from fedplug.tracing.values import Value, to_value

__all__ = ["Computation", "ContextError", "Value", "federated_computation", "to_value"]

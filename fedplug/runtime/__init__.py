"""Deployments, and the call that ties the layers together."""

from fedplug.runtime.calls import RuntimeContext, create_executor
from fedplug.runtime.deployments import deployment
from fedplug.runtime.explanation import Explanation, explain
from fedplug.runtime.files import load, save
from fedplug.tracing.context import set_default_context

set_default_context(RuntimeContext())

__all__ = ["Explanation", "create_executor", "deployment", "explain", "load", "save"]

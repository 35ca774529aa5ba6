"""Executors: they hold values and evaluate the IR."""

from fedplug.executors.base import Executor, ExecutorValue
from fedplug.executors.closures import Closure
from fedplug.executors.federating import FederatingExecutor
from fedplug.executors.local import LocalExecutor
from fedplug.executors.resolving import ReferenceResolvingExecutor

__all__ = [
    "Closure",
    "Executor",
    "ExecutorValue",
    "FederatingExecutor",
    "LocalExecutor",
    "ReferenceResolvingExecutor",
]

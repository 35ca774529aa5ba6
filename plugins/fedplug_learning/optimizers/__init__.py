"""`fedplug.learning.optimizers`: update rules for clients and for the server."""

from fedplug_learning.missing import explaining
from fedplug_learning.optimizers.base import Optimizer
from fedplug_learning.optimizers.builders import (
    build_adagrad,
    build_adam,
    build_adamw,
    build_rmsprop,
    build_sgdm,
    build_yogi,
)

__all__ = [
    "Optimizer",
    "build_adagrad",
    "build_adam",
    "build_adamw",
    "build_rmsprop",
    "build_sgdm",
    "build_yogi",
]
__getattr__ = explaining("learning.optimizers")

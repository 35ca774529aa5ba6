"""`fedplug.learning.optimizers`: update rules for clients and for the server."""

from fedplug_learning.optimizers.base import Optimizer
from fedplug_learning.optimizers.builders import build_adagrad, build_adam, build_sgdm

__all__ = ["Optimizer", "build_adagrad", "build_adam", "build_sgdm"]

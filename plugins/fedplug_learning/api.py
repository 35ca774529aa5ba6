"""`fedplug.learning`: models, optimizers and the algorithms that train them."""

from fedplug_learning import algorithms, checkpoints, models, optimizers
from fedplug_learning.aggregators.presets import (
    dp_aggregator,
    robust_aggregator,
    secure_aggregator,
)
from fedplug_learning.algorithms import templates
from fedplug_learning.algorithms.builders import ClientWeighting
from fedplug_learning.missing import explaining

__all__ = [
    "ClientWeighting",
    "algorithms",
    "checkpoints",
    "dp_aggregator",
    "models",
    "optimizers",
    "robust_aggregator",
    "secure_aggregator",
    "templates",
]
__getattr__ = explaining("learning")

"""`fedplug.learning.algorithms`: federated training, and the testing of what it learns."""

from fedplug_learning.algorithms.builders import (
    build_fed_sgd,
    build_unweighted_fed_avg,
    build_unweighted_fed_prox,
    build_weighted_fed_avg,
    build_weighted_fed_prox,
)
from fedplug_learning.algorithms.evaluation import build_fed_eval
from fedplug_learning.missing import explaining

__all__ = [
    "build_fed_eval",
    "build_fed_sgd",
    "build_unweighted_fed_avg",
    "build_unweighted_fed_prox",
    "build_weighted_fed_avg",
    "build_weighted_fed_prox",
]
__getattr__ = explaining("learning.algorithms")

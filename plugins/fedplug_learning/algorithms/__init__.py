"""`fedplug.learning.algorithms`: federated training, and the testing of what it learns."""

from fedplug_learning.algorithms.builders import (
    build_fed_sgd,
    build_unweighted_fed_avg,
    build_weighted_fed_avg,
    build_weighted_fed_prox,
)
from fedplug_learning.algorithms.evaluation import build_fed_eval

__all__ = [
    "build_fed_eval",
    "build_fed_sgd",
    "build_unweighted_fed_avg",
    "build_weighted_fed_avg",
    "build_weighted_fed_prox",
]

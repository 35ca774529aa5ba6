"""Synthetic(alpha, beta), from Li et al. 2020, "Federated Optimization in Heterogeneous Networks".

Client k draws x from N(v, diag(j ** -1.2)) and labels it argmax(W x + b). The elements of its W
and b come from N(u, 1) and those of its v from N(B, 1), with u from N(0, alpha) and B from
N(0, beta).
"""

import math

import numpy as np

from fedplug_learning.data.examples import Examples, Population
from fedplug_learning.memory import check_fits_in_memory
from fedplug_learning.simulation.datasets import ClientData
from fedplug_learning.simulation.datasets.arrays import joined

_FEATURES = 60
_CLASSES = 10
_DEVIATIONS = np.sqrt(np.arange(1, _FEATURES + 1) ** -1.2)
# Clients' sizes are heavy-tailed: this many examples, and a log-normal number more.
_FEWEST_EXAMPLES = 50
_LOG_MEAN, _LOG_DEVIATION = 4, 2
_MEAN_EXAMPLES = _FEWEST_EXAMPLES + round(math.exp(_LOG_MEAN + _LOG_DEVIATION**2 / 2))
_TRAINING_SHARE = 0.8


def synthetic(alpha: float, beta: float, clients: int, random: np.random.Generator) -> Population:
    """Returns a population whose test examples are a fifth of each client's, pooled."""
    check_fits_in_memory(
        clients * _MEAN_EXAMPLES * _FEATURES * np.float32().nbytes,
        f"The synthetic data of {clients:,} clients",
        "Use fewer clients.",
    )
    train, test = {}, []
    for client in range(clients):
        features, labels = _client_examples(alpha, beta, random)
        cut = int(len(labels) * _TRAINING_SHARE)
        train[str(client)] = features[:cut], labels[:cut]
        test.append((features[cut:], labels[cut:]))
    name = f"Synthetic({alpha:g}, {beta:g})"
    return Population(name, ClientData.from_arrays(train), joined(test), _CLASSES)


def _client_examples(alpha: float, beta: float, random: np.random.Generator) -> Examples:
    count = _FEWEST_EXAMPLES + int(random.lognormal(_LOG_MEAN, _LOG_DEVIATION))
    model_mean, feature_mean = random.normal(0, np.sqrt([alpha, beta]))
    kernel = random.normal(model_mean, 1, (_FEATURES, _CLASSES))
    bias = random.normal(model_mean, 1, _CLASSES)
    centre = random.normal(feature_mean, 1, _FEATURES)
    features = random.normal(centre, _DEVIATIONS, (count, _FEATURES))
    labels = np.argmax(features @ kernel + bias, axis=1)
    return features.astype(np.float32), labels.astype(np.int32)

"""Aggregations for fedplug that hold against faulty and hostile clients."""

from fedplug_robust.coordinates import (
    federated_median,
    federated_trimmed_mean,
    federated_trimmed_mean_with,
)
from fedplug_robust.krum import federated_krum, federated_krum_with
from fedplug_robust.registration import pack
from fedplug_robust.rewriting import mean_to_median

__all__ = [
    "federated_krum",
    "federated_krum_with",
    "federated_median",
    "federated_trimmed_mean",
    "federated_trimmed_mean_with",
    "mean_to_median",
    "pack",
]

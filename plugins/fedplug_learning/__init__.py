"""Federated learning, written in fedplug's public language."""

from fedplug_learning import presence
from fedplug_learning.registration import pack

__all__ = ["pack", "presence"]

pack.export("aggregators", "fedplug_learning.aggregators")
pack.export("learning", "fedplug_learning.api")
pack.export("simulation", "fedplug_learning.simulation")
pack.command(
    "train",
    "fedplug_learning.command:train",
    summary="Train a Keras model with federated averaging.",
)

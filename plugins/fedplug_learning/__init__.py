"""Federated learning, written in fedplug's public language."""

from fedplug.extend import Pack

pack = Pack("fedplug.learning", api=1, prefix="")
pack.command(
    "train",
    "fedplug_learning.command:train",
    summary="Train a Keras model with federated averaging.",
)

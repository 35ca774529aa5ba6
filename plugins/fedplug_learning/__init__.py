"""Federated learning, written in fedplug's public language."""

from fedplug.extend import Pack

pack = Pack("fedplug.learning", api=1, prefix="")
pack.export("aggregators", "fedplug_learning.aggregators")
pack.export("learning", "fedplug_learning.api")
pack.export("simulation", "fedplug_learning.simulation")
pack.command(
    "train",
    "fedplug_learning.command:train",
    summary="Train a Keras model with federated averaging.",
)

"""`fedplug.learning.models`: Keras models, and their form as pure functions."""

from fedplug_learning.missing import explaining
from fedplug_learning.models.base import BatchOutput, FunctionalModel
from fedplug_learning.models.keras_models import from_keras_model, functional_model_from_keras
from fedplug_learning.models.weights import ModelWeights

# TensorFlow Federated has a second, stateful kind of model. Here one kind does both jobs.
VariableModel = FunctionalModel

__all__ = [
    "BatchOutput",
    "FunctionalModel",
    "ModelWeights",
    "VariableModel",
    "from_keras_model",
    "functional_model_from_keras",
]
__getattr__ = explaining("learning.models")

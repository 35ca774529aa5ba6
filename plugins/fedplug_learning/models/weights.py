"""The weights of a model."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class ModelWeights(NamedTuple):
    """Two structures of tensors. The seeds of random layers are in neither."""

    trainable: Any
    non_trainable: Any

    @classmethod
    def from_model(cls, model: Any) -> "ModelWeights":
        """Returns a copy of a Keras model's weights, or a functional model's initial ones."""
        if hasattr(model, "initial_weights"):
            return cls(*model.initial_weights).convert_variables_to_arrays()
        variables = cls(model.trainable_weights, model.non_trainable_weights)
        return variables.convert_variables_to_arrays()

    def convert_variables_to_arrays(self) -> "ModelWeights":
        """Returns a copy made of NumPy arrays."""
        return ModelWeights(*tf.nest.map_structure(_to_array, self))

    def assign_weights_to(self, model: Any) -> None:
        """Sets the weights of a Keras model, or raises with none of them changed."""
        if not hasattr(model, "trainable_weights"):
            raise TypeError("Give the Keras model itself: a wrapped one has no variables to set.")
        variables = [model.trainable_weights, model.non_trainable_weights]
        arrays = [tf.nest.flatten(part) for part in self]
        for name, targets, sources in zip(self._fields, variables, arrays, strict=True):
            expected, given = ([tuple(np.shape(w)) for w in part] for part in (targets, sources))
            if expected != given:
                raise ValueError(
                    f"The model's {name} weights have shapes {expected}, but these have {given}."
                )
        for variable, array in zip(*map(tf.nest.flatten, (variables, arrays)), strict=True):
            variable.assign(array)


def _to_array(weight: Any) -> Any:
    return np.array(weight.numpy() if hasattr(weight, "numpy") else weight)

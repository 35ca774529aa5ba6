"""A model as pure functions of its weights, which is the form that a computation can trace."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs
import keras
import numpy as np
import tensorflow as tf

from fedplug import TensorType, Type, to_type
from fedplug.values import Array

Weights: TypeAlias = tuple[Array, ...]


@attrs.frozen(eq=False)
class FunctionalModel:
    """`predict` takes weights and features. `loss` takes labels and predictions, row by row."""

    initial_weights: Weights
    batch_type: Type
    predict: Callable[[Sequence[tf.Tensor], tf.Tensor], tf.Tensor]
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

    @property
    def weights_type(self) -> Type:
        """The type of the weights: a struct of tensors."""
        return to_type(tuple(TensorType(w.dtype, w.shape) for w in self.initial_weights))


def functional_model_from_keras(model: keras.Model) -> FunctionalModel:
    """Wraps a compiled classifier, all of whose variables are trainable."""

    def predict(weights: Sequence[tf.Tensor], features: tf.Tensor) -> tf.Tensor:
        predictions, _ = model.stateless_call(list(weights), [], features)
        return predictions

    batch_type = to_type((TensorType(np.float32, model.input_shape), TensorType(np.int32, [None])))
    return FunctionalModel(tuple(model.get_weights()), batch_type, predict, model.loss.call)

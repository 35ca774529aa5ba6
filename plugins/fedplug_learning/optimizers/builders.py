"""The common optimizers."""

import math

import keras

from fedplug_learning.optimizers.base import Optimizer
from fedplug_learning.optimizers.keras_optimizers import KerasOptimizer


def build_sgdm(learning_rate: float = 0.01, momentum: float | None = None) -> Optimizer:
    """Returns gradient descent, with momentum if that is given."""
    rate, momentum = _size("learning_rate", learning_rate), _share("momentum", momentum or 0)
    return KerasOptimizer(keras.optimizers.SGD(rate, momentum))


def build_adam(
    learning_rate: float, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-7
) -> Optimizer:
    """Returns Adam, from Kingma and Ba 2015."""
    rate, epsilon = _size("learning_rate", learning_rate), _size("epsilon", epsilon)
    betas = _share("beta_1", beta_1), _share("beta_2", beta_2)
    return KerasOptimizer(keras.optimizers.Adam(rate, *betas, epsilon))


def build_adagrad(
    learning_rate: float, initial_preconditioner_value: float = 0.1, epsilon: float = 1e-7
) -> Optimizer:
    """Returns Adagrad, from Duchi et al. 2011."""
    rate, epsilon = _size("learning_rate", learning_rate), _size("epsilon", epsilon)
    start = _size("initial_preconditioner_value", initial_preconditioner_value)
    return KerasOptimizer(keras.optimizers.Adagrad(rate, start, epsilon))


def _size(name: str, value: float) -> float:
    if not 0 <= value < math.inf:
        raise ValueError(f"`{name}` must be finite and not negative, but is {value}.")
    return float(value)


def _share(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"`{name}` must be from 0 to 1, but is {value}.")
    return float(value)

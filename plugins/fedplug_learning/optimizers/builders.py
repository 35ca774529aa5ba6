"""The common optimizers. A rate may be a scalar tensor, such as a computation's argument."""

from typing import Any

import keras
import tensorflow as tf

from fedplug_learning.optimizers.base import Optimizer
from fedplug_learning.optimizers.keras_optimizers import KerasOptimizer
from fedplug_learning.optimizers.rules import RMSprop, Yogi
from fedplug_learning.ranges import checked_number


def build_sgdm(learning_rate: float = 0.01, momentum: float | None = None) -> Optimizer:
    """Returns gradient descent, with momentum if that is given."""
    momentum = _share("momentum", 0 if momentum is None else momentum)
    return KerasOptimizer(keras.optimizers.SGD, _rate(learning_rate), momentum=momentum)


def build_adam(
    learning_rate: float, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-7
) -> Optimizer:
    """Returns Adam, from Kingma and Ba 2015."""
    return KerasOptimizer(keras.optimizers.Adam, **_adam(learning_rate, beta_1, beta_2, epsilon))


def build_adamw(
    learning_rate: float,
    beta_1: float = 0.9,
    beta_2: float = 0.999,
    epsilon: float = 1e-7,
    weight_decay: float = 0.004,
) -> Optimizer:
    """Returns Adam with decoupled weight decay, from Loshchilov and Hutter 2019."""
    settings = _adam(learning_rate, beta_1, beta_2, epsilon)
    decay = _size("weight_decay", weight_decay)
    return KerasOptimizer(keras.optimizers.AdamW, weight_decay=decay, **settings)


def build_yogi(
    learning_rate: float,
    beta_1: float = 0.9,
    beta_2: float = 0.999,
    epsilon: float = 1e-3,
    initial_preconditioner_value: float = 1e-6,
) -> Optimizer:
    """Returns Yogi, from Zaheer et al. 2018."""
    settings = _adam(learning_rate, beta_1, beta_2, epsilon)
    start = _size("initial_preconditioner_value", initial_preconditioner_value)
    return KerasOptimizer(Yogi, first_square=start, **settings)


def build_rmsprop(learning_rate: float, decay: float = 0.9, epsilon: float = 1e-7) -> Optimizer:
    """Returns RMSprop, which divides a gradient by its root mean square plus `epsilon`."""
    rate, epsilon = _rate(learning_rate), _size("epsilon", epsilon)
    return KerasOptimizer(RMSprop, rate, rho=_share("decay", decay), epsilon=epsilon)


def build_adagrad(
    learning_rate: float, initial_preconditioner_value: float = 0.1, epsilon: float = 1e-7
) -> Optimizer:
    """Returns Adagrad, from Duchi et al. 2011."""
    rate, epsilon = _rate(learning_rate), _size("epsilon", epsilon)
    start = _size("initial_preconditioner_value", initial_preconditioner_value)
    return KerasOptimizer(
        keras.optimizers.Adagrad, rate, initial_accumulator_value=start, epsilon=epsilon
    )


def _adam(learning_rate: float, beta_1: float, beta_2: float, epsilon: float) -> dict[str, Any]:
    return {
        "learning_rate": _rate(learning_rate),
        "beta_1": _share("beta_1", beta_1),
        "beta_2": _share("beta_2", beta_2),
        "epsilon": _size("epsilon", epsilon),
    }


def _rate(value: Any) -> Any:
    if not tf.is_symbolic_tensor(value):
        return _size("learning_rate", value.numpy() if isinstance(value, tf.Tensor) else value)
    if value.shape.rank != 0:
        raise TypeError(f"`learning_rate` must be a scalar, but has the shape {value.shape}.")
    return value


def _size(name: str, value: float) -> float:
    return checked_number(value, name, 0)


def _share(name: str, value: float) -> float:
    return checked_number(value, name, 0, 1)

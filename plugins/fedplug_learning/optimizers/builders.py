"""The common optimizers."""

import keras

from fedplug_learning.optimizers.base import Optimizer
from fedplug_learning.optimizers.keras_optimizers import KerasOptimizer, untraced
from fedplug_learning.optimizers.rules import RMSprop, Yogi
from fedplug_learning.ranges import checked_number


def build_sgdm(learning_rate: float = 0.01, momentum: float | None = None) -> Optimizer:
    """Returns gradient descent, with momentum if that is given."""
    rate, momentum = _size("learning_rate", learning_rate), _share("momentum", momentum or 0)
    return _made(keras.optimizers.SGD, rate, momentum)


def build_adam(
    learning_rate: float, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-7
) -> Optimizer:
    """Returns Adam, from Kingma and Ba 2015."""
    return _made(keras.optimizers.Adam, **_adam(learning_rate, beta_1, beta_2, epsilon))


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
    return _made(keras.optimizers.AdamW, weight_decay=decay, **settings)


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
    return _made(Yogi, first_square=start, **settings)


def build_rmsprop(learning_rate: float, decay: float = 0.9, epsilon: float = 1e-7) -> Optimizer:
    """Returns RMSprop, which divides a gradient by its root mean square plus `epsilon`."""
    rate, epsilon = _size("learning_rate", learning_rate), _size("epsilon", epsilon)
    return _made(RMSprop, rate, _share("decay", decay), epsilon=epsilon)


def build_adagrad(
    learning_rate: float, initial_preconditioner_value: float = 0.1, epsilon: float = 1e-7
) -> Optimizer:
    """Returns Adagrad, from Duchi et al. 2011."""
    rate, epsilon = _size("learning_rate", learning_rate), _size("epsilon", epsilon)
    start = _size("initial_preconditioner_value", initial_preconditioner_value)
    return _made(keras.optimizers.Adagrad, rate, start, epsilon)


def _adam(learning_rate: float, beta_1: float, beta_2: float, epsilon: float) -> dict[str, float]:
    return {
        "learning_rate": _size("learning_rate", learning_rate),
        "beta_1": _share("beta_1", beta_1),
        "beta_2": _share("beta_2", beta_2),
        "epsilon": _size("epsilon", epsilon),
    }


def _made(kind: type[keras.optimizers.Optimizer], *args: float, **settings: float) -> Optimizer:
    return untraced(lambda: KerasOptimizer(kind(*args, **settings)))


def _size(name: str, value: float) -> float:
    return checked_number(value, name, 0)


def _share(name: str, value: float) -> float:
    return checked_number(value, name, 0, 1)

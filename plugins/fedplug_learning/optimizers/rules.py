"""The update rules that Keras lacks, or words otherwise than TensorFlow Federated does."""

from typing import Any

import keras
import tensorflow as tf


class Yogi(keras.optimizers.Adam):  # type: ignore[misc]
    """Adam, whose mean square moves by a step that does not depend on how far it has to go."""

    def __init__(self, *args: Any, first_square: float, **options: Any) -> None:
        super().__init__(*args, **options)
        self._first_square = first_square

    def build(self, variables: Any) -> None:
        super().build(variables)
        for square in self._velocities:
            square.assign_add(tf.constant(self._first_square, square.dtype, square.shape))

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        position = self._get_variable_index(variable)
        mean, square = self._momentums[position], self._velocities[position]
        self.assign_add(mean, (1 - self.beta_1) * (gradient - mean))
        self.assign_add(square, (1 - self.beta_2) * tf.sign(gradient**2 - square) * gradient**2)
        step, rate = (tf.cast(x, tf.float64) for x in (self.iterations + 1, learning_rate))
        unbiased = rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        direction = mean / (tf.sqrt(square) + self.epsilon)
        self.assign_sub(variable, tf.cast(unbiased, variable.dtype) * direction)


class RMSprop(keras.optimizers.RMSprop):  # type: ignore[misc]
    """Adds epsilon to the root, where Keras adds it to the square."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        square = self._velocities[self._get_variable_index(variable)]
        self.assign_add(square, (1 - self.rho) * (gradient**2 - square))
        direction = gradient / (tf.sqrt(square) + self.epsilon)
        self.assign_sub(variable, tf.cast(learning_rate, variable.dtype) * direction)

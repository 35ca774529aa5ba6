"""What the algorithms need of an optimizer."""

import abc
from collections.abc import Mapping
from typing import Any


class Optimizer(abc.ABC):
    """An update rule in TensorFlow, whose state is passed in and out."""

    @abc.abstractmethod
    def initialize(self, specs: Any) -> Any:
        """Returns the first state, for weights of a structure of `tf.TensorSpec`s."""

    @abc.abstractmethod
    def next(self, state: Any, weights: Any, gradients: Any) -> tuple[Any, Any]:
        """Returns the state and the weights after one step."""

    def get_hparams(self, state: Any) -> dict[str, Any]:
        """Returns the settings that may be changed between steps."""
        return {}

    def set_hparams(self, state: Any, hparams: Mapping[str, Any]) -> Any:
        """Returns `state` with other settings."""
        return state

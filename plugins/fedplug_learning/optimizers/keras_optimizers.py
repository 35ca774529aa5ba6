"""Keras optimizers as functions of their state."""

import concurrent.futures
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import keras
import tensorflow as tf

from fedplug_learning.optimizers.base import Optimizer

T = TypeVar("T")

_RATE = "learning_rate"


def untraced(make: Callable[[], T]) -> T:
    """Returns `make()`, whose variables can be read and belong to no function that is traced."""
    # A trace belongs to its thread. Under `tf.init_scope`, it would still take the variables.
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def _portable_methods() -> dict[str, Any]:
    """Returns Keras's own versions of the methods that its TensorFlow backend replaces.

    The replacements write straight to `tf.Variable`s, and so refuse `stateless_apply`.
    """
    classes = keras.optimizers.Optimizer.__mro__
    backend, *_, generic = (c for c in classes if "stateless_apply" in vars(c))
    replaced = (name for name in vars(backend) if not name.startswith("__"))
    return {name: vars(generic)[name] for name in replaced if name in vars(generic)}


_Portable = type("_Portable", (keras.optimizers.Optimizer,), _portable_methods())


class KerasOptimizer(Optimizer):
    """Runs a Keras optimizer's rule. The optimizer that is given is only read for its settings."""

    def __init__(self, optimizer: keras.optimizers.Optimizer) -> None:
        if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
            raise TypeError("A `LossScaleOptimizer` is not supported. Give its inner optimizer.")
        if any(v for k, v in vars(optimizer).items() if k.startswith("_exclude_from_weight_decay")):
            raise ValueError("`exclude_from_weight_decay` is not supported: weights have no names.")
        self._class = type(type(optimizer).__name__, (type(optimizer), _Portable), {})
        self._config = optimizer.get_config()
        # The config has a schedule only in serialized form, and a user's class may not load.
        rate = optimizer._learning_rate
        self._scheduled = not isinstance(rate, keras.Variable)
        if self._scheduled:
            self._config[_RATE] = rate
        self._built: dict[tuple[Any, ...], Any] = {}

    def _for(self, weights: Any) -> Any:
        key = tuple((tuple(w.shape), tf.as_dtype(w.dtype).name) for w in tf.nest.flatten(weights))

        def build() -> Any:
            optimizer = self._class(**self._config)
            optimizer.build([keras.Variable("zeros", shape, dtype) for shape, dtype in key])
            return optimizer

        if key not in self._built:
            self._built[key] = untraced(build)
        return self._built[key]

    def _to_state(self, values: list[Any]) -> dict[str, Any]:
        step, *rest = values
        settings = {} if self._scheduled else {_RATE: rest.pop(0)}
        return {**settings, "step": step, "slots": tuple(rest)}

    def initialize(self, specs: Any) -> Any:
        with tf.init_scope():
            arrays = [variable.numpy() for variable in self._for(specs).variables]
        return self._to_state([_compact_constant(array) for array in arrays])

    def next(self, state: Any, weights: Any, gradients: Any) -> tuple[Any, Any]:
        flat = [tf.convert_to_tensor(weight) for weight in tf.nest.flatten(weights)]
        dense = [g if g is None else tf.convert_to_tensor(g) for g in tf.nest.flatten(gradients)]
        values = [state["step"], *self.get_hparams(state).values(), *state["slots"]]
        moved, values = self._for(flat).stateless_apply(values, dense, flat)
        return self._to_state(values), tf.nest.pack_sequence_as(weights, moved)

    def get_hparams(self, state: Any) -> dict[str, Any]:
        return {} if self._scheduled else {_RATE: state[_RATE]}

    def set_hparams(self, state: Any, hparams: Mapping[str, Any]) -> Any:
        if unknown := set(hparams) - set(known := self.get_hparams(state)):
            raise KeyError(f"The optimizer can change {list(known)}, but not {sorted(unknown)}.")
        return {**state, **hparams}


def _compact_constant(array: Any) -> Any:
    """Keeps a model's worth of equal numbers out of the graph."""
    if array.ndim and array.size and (array == array.flat[0]).all():
        return tf.fill(array.shape, array.flat[0])
    return tf.constant(array)


def as_optimizer(given: Any, name: str) -> Optimizer:
    """Returns the argument `name`: an optimizer, a Keras one, or a function that makes either."""
    made = given() if callable(given) else given
    if isinstance(made, keras.optimizers.Optimizer):
        return KerasOptimizer(made)
    if not isinstance(made, Optimizer):
        raise TypeError(
            f"`{name}` must be an optimizer, such as `learning.optimizers.build_sgdm(0.1)` or "
            f"`keras.optimizers.SGD(0.1)`, but got {made!r}."
        )
    return made

"""Keras optimizers as functions of their state."""

import concurrent.futures
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from fedplug_learning.optimizers.base import Optimizer

_RATE = "learning_rate"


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
    """Runs the rule of a Keras optimizer class. Its rate is a number, a tensor or a schedule."""

    def __init__(self, kind: type, learning_rate: Any, **settings: Any) -> None:
        self._class = type(kind.__name__, (kind, _Portable), {})
        self._rate, self._scheduled = learning_rate, callable(learning_rate)
        # Any other rate is in the state, so Keras need not see it.
        self._config = {**settings, _RATE: learning_rate if self._scheduled else 0.0}
        self._built: dict[tuple[Any, ...], Any] = {}

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def _for(self, weights: Any) -> Any:
        key = tuple((tuple(w.shape), tf.as_dtype(w.dtype).name) for w in tf.nest.flatten(weights))

        def build() -> Any:
            optimizer = self._class(**self._config)
            optimizer.build([keras.Variable("zeros", shape, dtype) for shape, dtype in key])
            return optimizer

        if key not in self._built:
            # A trace belongs to its thread. Under `tf.init_scope`, it would take the variables.
            with concurrent.futures.ThreadPoolExecutor(1) as thread:
                self._built[key] = thread.submit(build).result()
        return self._built[key]

    def _to_state(self, values: list[Any]) -> dict[str, Any]:
        step, *rest = values
        settings = {} if self._scheduled else {_RATE: rest.pop(0)}
        return {**settings, "step": step, "slots": tuple(rest)}

    def initialize(self, specs: Any) -> Any:
        with tf.init_scope():
            arrays = [variable.numpy() for variable in self._for(specs).variables]
        state = self._to_state([_compact_constant(array) for array in arrays])
        if not self._scheduled:
            dtype = state[_RATE].dtype
            state[_RATE] = tf.cast(tf.convert_to_tensor(self._rate, dtype_hint=dtype), dtype)
        return state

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


def _like(optimizer: keras.optimizers.Optimizer) -> Optimizer:
    """Only reads the settings of `optimizer`."""
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        raise TypeError("A `LossScaleOptimizer` is not supported. Give its inner optimizer.")
    if any(v for k, v in vars(optimizer).items() if k.startswith("_exclude_from_weight_decay")):
        raise ValueError("`exclude_from_weight_decay` is not supported: weights have no names.")
    settings = optimizer.get_config()
    # The config has a schedule only in serialized form, and a user's class may not load.
    if not isinstance(optimizer._learning_rate, keras.Variable):
        settings[_RATE] = optimizer._learning_rate
    return KerasOptimizer(type(optimizer), **settings)


def as_optimizer(given: Any, name: str) -> Optimizer:
    """Returns the argument `name`: an optimizer, a Keras one, or a function that makes either."""
    made = given() if callable(given) else given
    if isinstance(made, keras.optimizers.Optimizer):
        return _like(made)
    if not isinstance(made, Optimizer):
        raise TypeError(
            f"`{name}` must be an optimizer, such as `learning.optimizers.build_sgdm(0.1)` or "
            f"`keras.optimizers.SGD(0.1)`, but got {made!r}."
        )
    return made

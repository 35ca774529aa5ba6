"""`xp` for TensorFlow: the array API standard's names, over symbolic tensors."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from fedplug import TensorType
from fedplug_tensorflow.specs import to_tensor


def _asarray(value: Any, dtype: Any = None) -> Any:
    if isinstance(value, np.ndarray):
        value = to_tensor(value, TensorType(value.dtype))
    return tf.convert_to_tensor(value) if dtype is None else _astype(value, dtype)


def _astype(value: Any, dtype: Any) -> Any:
    if not tf.is_tensor(value):
        value = tf.convert_to_tensor(value, dtype_hint=dtype)
    return tf.cast(value, dtype)


# Where TensorFlow's NumPy layer lacks the standard's name, or would change a dtype.
_OWN = {
    "asarray": _asarray,
    "astype": _astype,
    "bitwise_and": tf.bitwise.bitwise_and,
    "bitwise_invert": tf.bitwise.invert,
    "bitwise_left_shift": tf.bitwise.left_shift,
    "bitwise_or": tf.bitwise.bitwise_or,
    "bitwise_right_shift": tf.bitwise.right_shift,
    "bitwise_xor": tf.bitwise.bitwise_xor,
    "bool": tf.bool,
    "concat": tnp.concatenate,
    "permute_dims": tf.transpose,
    "pow": tnp.power,
    "reshape": tf.reshape,
    "unstack": tf.unstack,
    **{
        f"a{name}": getattr(tnp, f"arc{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")
    },
    "atan2": tnp.arctan2,
}


class Namespace:
    def __getattr__(self, name: str) -> Any:
        return _OWN[name] if name in _OWN else getattr(tnp, name)

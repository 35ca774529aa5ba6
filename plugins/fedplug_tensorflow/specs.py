"""fedplug's types in TensorFlow's terms."""

from typing import Any

import numpy as np
import tensorflow as tf

from fedplug import StructType, TensorType, Type
from fedplug.types import STRING, storage_dtype


def tf_dtype(spec: TensorType) -> Any:
    """Returns the TensorFlow dtype of a tensor type."""
    return tf.string if spec.dtype == STRING else tf.as_dtype(spec.dtype)


def tensor_spec(leaf: Type) -> Any:
    """Returns the spec of the tensor that carries a tensor or a sequence."""
    if isinstance(leaf, TensorType):
        return tf.TensorSpec(leaf.shape, tf_dtype(leaf))
    return tf.TensorSpec((), tf.variant)


def to_tensor(value: Any, spec: TensorType) -> Any:
    """Returns a represented tensor as TensorFlow's."""
    return tf.constant(np.asarray(value, storage_dtype(spec.dtype)), tf_dtype(spec))


def dataset_order(spec: Type) -> list[int]:
    """Returns the leaves' positions in the order that a dataset has them: sorted by name."""
    if not isinstance(spec, StructType):
        return [0]
    runs, start = [], 0
    for element in spec:
        runs.append([start + position for position in dataset_order(element)])
        start += len(runs[-1])
    if None not in spec.names:
        runs = [run for _, run in sorted(zip(spec.names, runs, strict=True))]
    return [position for run in runs for position in run]

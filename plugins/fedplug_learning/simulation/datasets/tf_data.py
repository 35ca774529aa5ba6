"""Between arrays and `tf.data`. TensorFlow takes seconds to import, so each function does that."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fedplug.values import offsets_of
from fedplug_learning.simulation.datasets.arrays import Arrays, count, joined, map_arrays

Dataset: TypeAlias = Any

_EXAMPLES_AT_ONCE = 1024


def from_arrays(arrays: Arrays) -> Dataset:
    """Returns the dataset of the rows of NumPy arrays."""
    import tensorflow as tf

    return tf.data.Dataset.from_tensor_slices(map_arrays(_tensor, arrays))


def to_arrays(dataset: Dataset) -> Arrays:
    """Returns all the elements of a finite dataset, stacked."""
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("A client's dataset is endless. End it with `take`.")
    try:
        parts = list(dataset.batch(_EXAMPLES_AT_ONCE).as_numpy_iterator())
        return joined(parts) if parts else map_arrays(_no_rows, dataset.element_spec)
    except (tf.errors.InvalidArgumentError, ValueError) as error:
        raise ValueError(
            f"Cannot stack a client's elements, {dataset.element_spec}: {error}\n"
            "If they are batches already, ask for `batches(client_id)`, with no size."
        ) from error


def chained(client_ids: Sequence[str], dataset_fn: Callable[[Any], Dataset]) -> Dataset:
    """Returns these clients' datasets, end to end."""
    import tensorflow as tf

    def one(client_id: Any) -> Dataset:
        return dataset_fn(client_id)

    plain = tf.autograph.experimental.do_not_convert(one)
    return tf.data.Dataset.from_tensor_slices(list(client_ids)).flat_map(plain)


def looked_up(client_ids: Sequence[str], read: Callable[[str], Arrays], client_id: Any) -> Dataset:
    """Returns a client's dataset. A graph, whose id is not known yet, holds every client's."""
    import tensorflow as tf

    if not tf.is_symbolic_tensor(client_id):
        known = tf.compat.as_text(client_id.numpy() if tf.is_tensor(client_id) else client_id)
        return from_arrays(read(known))
    parts = list(map(read, client_ids))
    offsets = tf.constant(offsets_of(map(count, parts)))
    matches = tf.equal(tf.constant(client_ids), client_id)
    found = tf.debugging.Assert(tf.reduce_any(matches), ["No such client:", client_id])
    with tf.control_dependencies([found]):
        index = tf.argmax(matches)
    rows = slice(offsets[index], offsets[index + 1])
    own = map_arrays(lambda array: _tensor(array)[rows], joined(parts))
    return tf.data.Dataset.from_tensor_slices(own)


def _tensor(array: Any) -> Any:
    import tensorflow as tf

    return tf.constant(array, tf.string if array.dtype.hasobject else None)


def _no_rows(spec: Any) -> Any:
    return np.empty((0, *(size or 0 for size in spec.shape)), spec.dtype.as_numpy_dtype)

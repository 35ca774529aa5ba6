"""Reads many clients' datasets in one TensorFlow call. Python would take a millisecond for each."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from fedplug import TensorType, Type, values
from fedplug.extend import check_stop
from fedplug.types import tensor_leaves
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.data.pipelines import quick_variant
from fedplug_tensorflow.data.sequences import adopt, own_dataset
from fedplug_tensorflow.data.slicing import Columns, slices_of
from fedplug_tensorflow.interrupting import cancellable
from fedplug_tensorflow.specs import tf_dtype

# Bounds how long Ctrl-C waits.
_DATASETS_PER_CALL = 256


def drain(sequences: Sequence[Any], element: Type, whole: bool) -> values.Nested | None:
    """Returns the sequences' elements, or None unless all are datasets that can be read whole.

    Unless the program reads them `whole` anyway, each must be known to be only slices of arrays.
    """
    leaves = tensor_leaves(element)
    sources = [own_dataset(sequence) for sequence in sequences]
    if not leaves or any(leaf.shape is None for leaf in leaves) or any(s is None for s in sources):
        return None
    found = [slices_of(source, element) for source in sources]
    unread = [source for source, own in zip(sources, found, strict=True) if own is None]
    if unread and not (whole and all(datasets.fits(source, element) for source in unread)):
        return None
    try:
        read = _read(unread, element)
        clients = [next(read) if own is None else own for own in found]
    except tf.errors.OpError:
        # Reading them one at a time says whose is at fault, unless the first read used it up.
        if _fail_again(unread, element):
            return None
        raise
    columns = [[row for own in clients for row in own[leaf]] for leaf in range(len(leaves))]
    offsets = values.offsets_of(len(own[0]) for own in clients)
    return values.Nested(
        values.unstack(values.unflatten(columns, element), element, offsets[-1]), offsets
    )


def _fail_again(sources: Sequence[Any], element: Type) -> bool:
    try:
        list(_read(sources, element))
    except tf.errors.OpError:
        return True
    return False


def _read(sources: Sequence[Any], element: Type) -> Iterator[Columns]:
    # Putting an element's tensors in order takes a trace, which alike datasets can share.
    structures = set(map(datasets.structure_of, sources))
    shared = structures.pop() if len(structures) == 1 < len(sources) else None
    variants = [quick_variant(s) if shared else adopt(s, element) for s in sources]
    for start in range(0, len(variants), _DATASETS_PER_CALL):
        check_stop()
        batch = variants[start : start + _DATASETS_PER_CALL]
        owners, parts = _reader(element, shared)(tf.stack(batch))
        columns = [_split(flat.numpy(), shapes.numpy()) for flat, shapes in parts]
        offsets = values.offsets_of(np.bincount(owners.numpy(), minlength=len(batch)))
        for first, last in itertools.pairwise(offsets.tolist()):
            yield [column[first:last] for column in columns]


def _sizes(tensor: Any) -> Any:
    """TensorFlow's type inference logs a failure if a list is given the result of `Shape`."""
    return tf.abs(tf.shape(tensor, tf.int64))


def _split(flat: values.Array, shapes: values.Array) -> list[values.Array]:
    bounds = itertools.pairwise(values.offsets_of(shapes.prod(axis=1)).tolist())
    return [flat[a:b].reshape(shape) for (a, b), shape in zip(bounds, shapes.tolist(), strict=True)]


@functools.lru_cache(maxsize=64)
def _reader(element: Type, shared: datasets.Structure | None) -> Any:
    """One iterator reads all the datasets in turn, since making an iterator is what costs."""
    leaves = tensor_leaves(element)
    grow = functools.partial(tf.TensorArray, size=0, dynamic_size=True, infer_shape=False)
    plain = tf.autograph.experimental.do_not_convert

    def stacks(leaf: TensorType) -> tuple[Any, Any]:
        rank = len(leaf.shape or ())
        return grow(tf_dtype(leaf), element_shape=[None]), grow(tf.int64, element_shape=[rank])

    def read(variants: Any) -> Any:
        def owned(owner: Any) -> Any:
            own = variants[owner]
            if shared:
                dataset = tf.data.experimental.from_variant(own, shared.spec)
                own = datasets.from_dataset(dataset, element)
            return datasets.mapped(datasets.components(own, element), lambda item: (owner, item))

        def append(count: Any, item: Any, owners: Any, written: Any) -> Any:
            owner, tensors = item.get_value()
            written = [
                (flat.write(count, tf.reshape(x, [-1])), shapes.write(count, _sizes(x)))
                for (flat, shapes), x in zip(
                    written, datasets.to_leaves(tensors, element), strict=True
                )
            ]
            return count + 1, items.get_next_as_optional(), owners.write(count, owner), written

        everything = tf.data.Dataset.range(tf.size(variants, tf.int64)).flat_map(plain(owned))
        items = iter(everything.with_options(datasets.no_tuning()))
        start = (
            0,
            items.get_next_as_optional(),
            grow(tf.int64, element_shape=()),
            list(map(stacks, leaves)),
        )
        _, _, owners, written = tf.while_loop(lambda _, item, *__: item.has_value(), append, start)
        return owners.stack(), [(flat.concat(), shapes.stack()) for flat, shapes in written]

    signature = tf.TensorSpec([None], tf.variant)
    return cancellable(tf.function(read, autograph=False).get_concrete_function(signature))

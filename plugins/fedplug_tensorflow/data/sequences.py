"""Hands a running program's sequences to payloads, and takes back the datasets that they return."""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import tensorflow as tf

from fedplug import Type, ir, values
from fedplug.extend import PayloadError
from fedplug.types import tensor_leaves
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.data.pipelines import quick_variant
from fedplug_tensorflow.specs import tf_dtype, to_tensor


@attrs.frozen(eq=False)
class DatasetSequence:
    """A sequence that a payload returned. It stays lazy, since it may be endless."""

    payload: ir.Compiled
    variant: Callable[[], Any]
    element: Type
    # Whether each read gets a new variant: a dataset that draws would not give the same twice.
    replays: bool
    # The Python iterables that the dataset reads from, which live as long as it does.
    feeds: Sequence["Feed"]

    def __iter__(self) -> Iterator[Any]:
        try:
            for item in datasets.components(self.variant(), self.element):
                arrays = [tensor.numpy() for tensor in datasets.to_leaves(item, self.element)]
                yield values.unflatten(arrays, self.element)
        except tf.errors.OpError as error:
            raise_from_feeds(self.feeds)
            raise PayloadError.of(self.payload, error) from error


@attrs.define(eq=False)
class Feed:
    """A lazy Python sequence that TensorFlow calls back into."""

    sequence: Iterable[Any]
    element: Type
    error: Exception | None = None

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        try:
            yield from (_components(item, self.element) for item in self.sequence)
        except Exception as error:
            self.error = error
            raise


def raise_from_feeds(feeds: Iterable[Feed]) -> None:
    """Raises any error that a feed met, which TensorFlow would pass on only as text."""
    for feed in feeds:
        if feed.error is not None:
            raise feed.error from None


def _components(item: Any, element: Type) -> tuple[Any, ...]:
    tensors = map(to_tensor, values.flatten(item, element), tensor_leaves(element))
    return datasets.layout_of(element).to_components(list(tensors))


def to_variant(sequence: Any, element: Type, feeds: list[Feed]) -> Any:
    """Returns a represented sequence as a payload takes it. It works while `feeds` is kept."""
    if not tensor_leaves(element):
        raise TypeError(f"A dataset's elements need at least one tensor, and {element} has none.")
    if isinstance(sequence, DatasetSequence):
        if datasets.layout_of(sequence.element).order == datasets.layout_of(element).order:
            feeds += sequence.feeds
            return sequence.variant()
    elif isinstance(sequence, Sequence | np.ndarray):
        return _listed([_components(item, element) for item in sequence], element)
    elif (dataset := own_dataset(sequence)) is not None and datasets.fits(dataset, element):
        if dataset not in _adopted or _adopted[dataset][0] != element:
            variant = datasets.untuned(adopt(dataset, element), element)
            _adopted[dataset] = element, variant
        return _adopted[dataset][1]
    feeds.append(Feed(sequence, element))
    _feeds[token := next(_tokens)] = feeds[-1]
    return _feeder(element)(tf.constant(token, tf.int64))


_adopted: weakref.WeakKeyDictionary[Any, tuple[Type, Any]] = weakref.WeakKeyDictionary()


def adopt(dataset: Any, element: Type) -> Any:
    """Returns a caller's dataset, whose elements fit the type `element`, as a payload takes it."""
    quick = tf.data.experimental.from_variant(quick_variant(dataset), dataset.element_spec)
    return datasets.from_dataset(quick, element)


def own_dataset(sequence: Any) -> Any:
    """Returns the dataset that the caller gave for a sequence, or None if it was anything else."""
    source = sequence.source if isinstance(sequence, values.Stream) else None
    return source if isinstance(source, tf.data.Dataset) else None


def _listed(items: list[tuple[Any, ...]], element: Type) -> Any:
    blank = [tf.zeros([n or 0 for n in t.shape or ()], tf_dtype(t)) for t in tensor_leaves(element)]
    # The op needs an element, and TensorFlow keeps a kernel for each length that it has seen.
    padding = [datasets.layout_of(element).to_components(blank)] * (
        (1 << len(items).bit_length()) - len(items)
    )
    signature = datasets.layout_of(element).signature
    padded = tf.raw_ops.ListDataset(tensors=list(itertools.chain(*items, *padding)), **signature)
    count = tf.constant(len(items), tf.int64)
    return datasets.untuned(
        tf.raw_ops.TakeDataset(input_dataset=padded, count=count, **signature), element
    )


_feeds: weakref.WeakValueDictionary[int, Feed] = weakref.WeakValueDictionary()
_tokens = itertools.count()


@functools.cache
def _feeder(element: Type) -> Any:
    """It is never dropped, since a variant does not keep its Python callbacks alive."""

    def make(token: Any) -> Any:
        lazy = tf.data.Dataset.from_generator(
            lambda token: iter(_feeds[int(token)]),
            args=(token,),
            output_signature=datasets.layout_of(element).specs,
        )
        return datasets.untuned(tf.data.experimental.to_variant(lazy), element)

    return tf.function(make, autograph=False).get_concrete_function(tf.TensorSpec((), tf.int64))

"""Sequences as datasets.

A dataset crosses a payload's boundary as a variant, whose components are the element's tensors in
`dataset_order`.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug import StructType, Type, to_type, values
from fedplug.extend import StagedSequence
from fedplug.types import containers, struct_type, tensor_leaves
from fedplug_tensorflow.graph_edits import ONE_DEVICE
from fedplug_tensorflow.specs import dataset_order, tensor_spec


@attrs.frozen
class _Layout:
    """Moves an element's tensors between the order of its type and that of a dataset."""

    order: list[int]
    specs: tuple[Any, ...]

    @property
    def signature(self) -> dict[str, list[Any]]:
        """The attributes that tell a dataset op what it gives."""
        return {
            "output_types": [spec.dtype for spec in self.specs],
            "output_shapes": [spec.shape for spec in self.specs],
        }

    def to_components(self, leaves: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(leaves[position] for position in self.order)

    def to_leaves(self, components: Sequence[Any]) -> list[Any]:
        by_position = dict(zip(self.order, components, strict=True))
        return [by_position[position] for position in range(len(components))]


@functools.lru_cache(maxsize=256)
def layout_of(element: Type) -> _Layout:
    """Returns how a dataset holds elements of this type."""
    order, leaves = dataset_order(element), tensor_leaves(element)
    return _Layout(order, tuple(tensor_spec(leaves[position]) for position in order))


def components(variant: Any, element: Type) -> Any:
    """Returns the dataset of flat tuples that a variant holds."""
    return tf.data.experimental.from_variant(variant, layout_of(element).specs)


def no_tuning() -> Any:
    """Options that turn off tf.data's tuning, which costs milliseconds at each pass over data."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return options


def untuned(variant: Any, element: Type) -> Any:
    """Returns the same dataset, under `no_tuning`."""
    return tf.data.experimental.to_variant(components(variant, element).with_options(no_tuning()))


def to_leaves(item: Sequence[Any], element: Type) -> list[Any]:
    """Returns one of those tuples in the order of the element's type."""
    return layout_of(element).to_leaves(item)


@attrs.frozen
class Structure:
    """A dataset's `element_spec`, in a form that is quick to look up."""

    key: object
    spec: Any = attrs.field(eq=False)


def structure_of(dataset: Any) -> Structure:
    """Returns the containers, dtypes and shapes of a dataset's elements."""
    return Structure(_key(dataset.element_spec), dataset.element_spec)


def _key(spec: Any) -> object:
    if isinstance(spec, tf.TensorSpec):
        return spec.dtype.as_datatype_enum, spec.shape.rank and tuple(spec.shape)
    parts = containers.take_apart(spec)
    return spec if parts is None else (type(spec), parts[0], tuple(map(_key, parts[1])))


def positions(dataset: Any, element: Type) -> tuple[int, ...] | None:
    """Returns which of a dataset's tensors is each leaf of `element`.

    It is None if the elements do not fit that type as they are, or are sparse or ragged.
    """
    return _positions(structure_of(dataset), element)


@functools.lru_cache(maxsize=256)
def _positions(structure: Structure, element: Type) -> tuple[int, ...] | None:
    specs = tf.nest.flatten(structure.spec)
    if not _fits(structure.spec, element) or not all(isinstance(s, tf.TensorSpec) for s in specs):
        return None
    return tuple(leaves_of(tf.nest.pack_sequence_as(structure.spec, range(len(specs))), element))


def fits(dataset: Any, element: Type) -> bool:
    """Tells whether a caller's dataset has elements that need no converting."""
    return positions(dataset, element) is not None or _fits(dataset.element_spec, element)


def _fits(element_spec: Any, element: Type) -> bool:
    try:
        specs = leaves_of(element_spec, element)
        return all(map(Type.is_assignable_from, tensor_leaves(element), map(to_type, specs)))
    except TypeError:
        return False


def from_staged(sequence: StagedSequence, element: Type) -> Any:
    """Returns a sequence within a compiled loop as a payload takes it."""
    bounds = (tf.cast(bound, tf.int64) for bound in (sequence.start, sequence.stop))
    indices = tf.data.Dataset.range(*bounds, output_type=tf.int32)

    def read(index: Any) -> tuple[Any, ...]:
        return layout_of(element).to_components(values.flatten(sequence.element(index), element))

    traced = tf.function(read, autograph=False, experimental_attributes={ONE_DEVICE: True})
    function = traced.get_concrete_function(indices.element_spec)
    elements = tf.raw_ops.MapDataset(
        input_dataset=tf.data.experimental.to_variant(indices),
        other_arguments=function.captured_inputs,
        f=function,
        use_inter_op_parallelism=False,
        preserve_cardinality=True,
        **layout_of(element).signature,
    )
    return untuned(elements, element)


def from_dataset(dataset: Any, element: Type) -> Any:
    """Returns a dataset, whose elements fit the type `element`, as a payload takes it."""
    layout = layout_of(element)
    found = positions(dataset, element)
    if found is not None and layout.to_components(found) == tuple(range(len(found))):
        return tf.data.experimental.to_variant(dataset)
    ordered = mapped(dataset, lambda item: layout.to_components(leaves_of(item, element)))
    return tf.data.experimental.to_variant(ordered)


def mapped(dataset: Any, function: Callable[[Any], Any]) -> Any:
    """Maps a function of a whole element. `map` would spread a plain tuple, and use AutoGraph."""
    spread = type(dataset.element_spec) is tuple
    plain = tf.autograph.experimental.do_not_convert
    return dataset.map(plain(lambda *item: function(item if spread else item[0])))


def to_dataset(variant: Any, element: Type) -> Any:
    """Returns the dataset that a traced function sees, with elements in their containers."""
    layout = layout_of(element)
    count = len(layout.order)
    if _is_nest(element):
        indices = in_containers(iter(layout.to_leaves(range(count))), element)
        if tf.nest.flatten(indices) == list(range(count)):
            specs = tf.nest.pack_sequence_as(indices, list(layout.specs))
            return tf.data.experimental.from_variant(variant, specs)
    dataset = components(variant, element)
    return mapped(dataset, lambda item: in_containers(iter(layout.to_leaves(item)), element))


def _is_nest(spec: Type) -> bool:
    container = getattr(spec, "python_container", None)
    return container not in (tf.SparseTensor, tf.RaggedTensor) and all(
        map(_is_nest, spec.children())
    )


def in_containers(leaves: Iterator[Any], spec: Type) -> Any:
    """Returns leaves, in the order of the type `spec`, in containers that a dataset can hold."""
    return values.in_containers(leaves, _for_dataset(spec))


def _for_dataset(spec: Type) -> Type:
    if not isinstance(spec, StructType):
        return spec
    container = spec.python_container or (dict if spec.names and all(spec.names) else tuple)
    if container is list:  # A dataset would read a list as one tensor.
        container = tuple
    elif dataclasses.is_dataclass(container):
        container = _stand_in(container)
    return struct_type(zip(spec.names, map(_for_dataset, spec), strict=True), container)


@functools.cache
def _stand_in(dataclass: Any) -> type:
    """A dataset cannot hold a dataclass, but it can hold an attrs class with the same fields."""
    fields = [field.name for field in dataclasses.fields(dataclass)]
    stand_in: type = attrs.make_class(
        dataclass.__name__, fields, class_body={"stands_for": dataclass}
    )
    return stand_in


def element_type(spec: Type) -> Type:
    """Returns the type of a dataset's element, with dataclasses in the place of their stand-ins."""
    if not isinstance(spec, StructType):
        return spec
    container = getattr(spec.python_container, "stands_for", spec.python_container)
    return struct_type(zip(spec.names, map(element_type, spec), strict=True), container)


def leaves_of(value: Any, spec: Type) -> list[Any]:
    """Returns what nested Python containers hold, in the order of the type `spec`."""
    if not isinstance(spec, StructType):
        return [value]
    pairs = zip(containers.bind(value, spec.names), spec, strict=True)
    return [leaf for pair in pairs for leaf in leaves_of(*pair)]

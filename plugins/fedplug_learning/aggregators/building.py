"""What every aggregator is put together from."""

import collections
from collections.abc import Callable
from typing import Any

import tensorflow as tf

import fedplug as fp
from fedplug.templates import AggregationProcess, MeasuredProcessOutput


def local(function: Callable[..., Any], *values: Any) -> fp.Value:
    """Runs TensorFlow code on placed values, where they are."""
    return fp.federated_map(fp.tensorflow.computation(lambda args: function(*args)), values)


def cast_to(spec: fp.Type, value: Any, cast: Callable[..., Any] = tf.cast) -> Any:
    """Gives each tensor of a struct the dtype that it has in `spec`."""
    if isinstance(spec, fp.TensorType):
        return cast(value, spec.dtype)
    pairs = zip(spec.children(), fp.structure.to_elements(value), strict=True)
    elements = [(name, cast_to(child, element, cast)) for child, (name, element) in pairs]
    return fp.types.type_to_py_container(fp.structure.Struct(elements), spec)


def nothing() -> fp.Value:
    """An empty state, or no measurements."""
    return fp.federated_value((), fp.SERVER)


def named(**values: Any) -> fp.Value:
    """Zips placed values into one placed struct."""
    return fp.federated_zip(collections.OrderedDict(values))


def aggregation(
    initialize: Callable[[], Any], step: Callable[..., MeasuredProcessOutput], *members: fp.Type
) -> AggregationProcess:
    """Traces a process whose `step` takes the state, then `members` at the clients."""
    start = fp.federated_computation(lambda: initialize())
    placed = (fp.FederatedType(member, fp.CLIENTS) for member in members)
    return AggregationProcess(
        start, fp.federated_computation(step, start.type_signature.result, *placed)
    )


def checked_type(value_type: Any, family: str, who: str) -> fp.Type:
    """Returns `value_type`, which must be made of tensors in a dtype family, with known shapes."""
    spec = fp.to_type(value_type)
    if not (fp.types.is_made_of(spec, family) and fp.types.is_static(spec)):
        raise TypeError(
            f"{who} takes unplaced {family} tensors of known shape, or structs of them, not {spec}."
        )
    return spec


def checked_weight_type(weight_type: Any) -> fp.Type:
    """Returns `weight_type`, which must be a real scalar."""
    spec = fp.to_type(weight_type)
    if not (
        isinstance(spec, fp.TensorType) and spec.shape == () and fp.types.is_made_of(spec, "real")
    ):
        raise TypeError(f"A weight is an unplaced real scalar, not {spec}.")
    return spec

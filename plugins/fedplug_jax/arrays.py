"""Between the Python values in a traced function and flat lists of JAX arrays."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from fedplug import StructType, TensorType, Type, values
from fedplug.types import STRING, containers, dtype_kind
from fedplug_jax import precision


def _struct_parts(struct: containers.Struct) -> tuple[Any, containers.Names]:
    names, elements = containers.take_apart(struct) or ((), ())
    return elements, names


# So that `jax.grad` and `jax.tree.map` take a struct that has no container of its own.
jax.tree_util.register_pytree_node(
    containers.Struct,
    _struct_parts,
    lambda names, elements: containers.Struct(zip(names, elements, strict=True)),
)


def type_of_aval(aval: Any) -> TensorType:
    """Returns the type of anything with a dtype and a shape. A symbolic size is an unknown one."""
    shape = [None if jax.export.is_symbolic_dim(size) else size for size in aval.shape]
    return TensorType(aval.dtype, shape)


def type_of(value: Any, what: str) -> Type:
    """Returns the type of a value in a traced function."""
    return values.infer_type(value, functools.partial(_leaf_type, what))


def _leaf_type(what: str, value: Any) -> Type:
    if jax.export.is_symbolic_dim(value):
        return TensorType(int)
    if isinstance(value, jax.Array):
        if not jnp.issubdtype(value.dtype, jax.dtypes.extended) and dtype_kind(value.dtype):
            return TensorType(precision.settled_dtype(value), type_of_aval(value).shape)
    elif hasattr(value, "__array__") or isinstance(value, int | float | complex):
        spec = values.infer_type(value)
        if isinstance(spec, TensorType) and spec.dtype != STRING:
            return spec
    is_key = isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
    advice = " Pass a random key as `jax.random.key_data(key)`." if is_key else ""
    raise TypeError(
        f"Expected {what} to be made of numeric arrays and containers, but got {value!r}.{advice}"
    )


def to_arrays(value: Any, spec: Type, what: str) -> list[Any]:
    """Returns the arrays within `value`, which must have the type `spec`."""
    if isinstance(spec, StructType):
        try:
            elements = containers.bind(value, spec.names)
        except TypeError as error:
            raise TypeError(f"In {what}: expected {spec}, but {error}.") from None
        triples = zip(elements, spec, spec.steps(), strict=True)
        return [array for v, t, step in triples for array in to_arrays(v, t, f"{what}{step}")]
    assert isinstance(spec, TensorType)
    if not any(map(_is_traced, jax.tree.leaves(value))):
        value = values.from_python(value, spec, what)
        with jax.enable_x64(True):
            return [jnp.asarray(value, spec.dtype)]
    array = jnp.asarray(value)
    if array.weak_type and values.converts(array.dtype, spec.dtype):
        array = jnp.asarray(array, spec.dtype)
    spec.check_assignable_from(type_of(array, what), what)
    return [array]


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.Array) or jax.export.is_symbolic_dim(value)

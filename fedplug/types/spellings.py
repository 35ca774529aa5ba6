"""What to write in place of the TensorFlow Federated names that fedplug does not have."""

_SAVING = "`fedplug.serialization.serialize_type` and `deserialize_type`"

_INSTEAD = {
    "fedplug.backends": "`with fedplug.deployment(...)`; calls need no context to be set first",
    "fedplug.framework": (
        "`fedplug.ir` for building blocks, `fedplug.save` and `fedplug.load` or "
        "`Computation.to_proto` and `from_proto` to serialize, and `fedplug.deployment` "
        "or `fedplug.create_executor` to run"
    ),
    "fedplug.test": (
        "`fedplug.testing`, and a type's `check_assignable_from`, `check_equivalent_to` and "
        "`check_identical_to`"
    ),
    "fedplug.version": "`fedplug.__version__`",
    "fedplug.TypedObject": "`fedplug.Computation | fedplug.Value`",
    "fedplug.tf_computation": "`fedplug.tensorflow.computation`",
    "fedplug.jax_computation": "`fedplug.jax.computation`",
    "fedplug.type_at_clients": "`fedplug.FederatedType(member, fedplug.CLIENTS)`",
    "fedplug.type_at_server": "`fedplug.FederatedType(member, fedplug.SERVER)`",
    "fedplug.types.serialize_type": _SAVING,
    "fedplug.types.deserialize_type": _SAVING,
    "fedplug.types.type_to_tf_tensor_specs": (
        "`structure_from_tensor_type_tree(lambda t: tf.TensorSpec(t.shape, t.dtype), spec)`"
    ),
}
_LIBRARIES = ("analytics", "program")


def no_attribute(module: str, name: str, otherwise: str = "") -> AttributeError:
    """Returns the error for a missing name, with our spelling of it if there is one."""
    if instead := _INSTEAD.get(f"{module}.{name}"):
        otherwise = f"In place of TensorFlow Federated's `{name}`, use {instead}."
    elif module == "fedplug" and name in _LIBRARIES:
        otherwise = f"TensorFlow Federated's `{name}` library is not part of fedplug. {otherwise}"
    return AttributeError(f"module {module!r} has no attribute {name!r}. {otherwise}".strip())

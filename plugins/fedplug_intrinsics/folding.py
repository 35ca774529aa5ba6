"""Types the zero and the operator of a fold, over clients or over a sequence."""

from typing import Any

from fedplug import (
    FunctionType,
    StructType,
    TensorType,
    Type,
    Value,
    federated_computation,
    to_value,
)
from fedplug.extend import Polymorphic, coerce


def typed_fold(zero: Any, op: Any, element: Type) -> tuple[Value, Value]:
    """Returns `zero` and `op` as traced values, where each may take its type from the other."""
    if not isinstance(op, Polymorphic):
        operator = _in_state_order(to_value(op))
        return coerce(zero, state_parameter(operator.type_signature)), operator
    start = to_value(zero)
    state = start.type_signature
    while True:
        # An operator that grows its state is traced again, until the state's type holds still.
        operator = to_value(op, parameter_type_hint=StructType([state, element]))
        wider = _covering(state, operator.type_signature.children()[-1])
        if wider == state:
            return start, operator
        state = wider


def _in_state_order(op: Value) -> Value:
    """Binds a returned state by name. JAX, for one, sorts a dict's keys."""
    state = state_parameter(op.type_signature)
    parameter, result = op.type_signature.children()
    if state.is_assignable_from(result):
        return op
    return to_value(federated_computation(lambda both: coerce(op(both), state), parameter))


def _covering(state: Type, result: Type) -> Type:
    """Returns `state`, with unknown sizes and with names where `result` asks for them."""
    if state.is_assignable_from(result):
        return state
    match state, result:
        case StructType() as old, StructType() as new if len(old) == len(new):
            named = old if any(old.names) else new
            return named.with_children(map(_covering, old, new))
        case TensorType(shape=tuple(sizes)) as tensor, TensorType(shape=tuple(others)):
            if len(sizes) == len(others):
                kept = [a if a == b else None for a, b in zip(sizes, others, strict=True)]
                return TensorType(tensor.dtype, kept)
    return state


def state_parameter(op: Type) -> Type:
    """Returns the type of the first of an operator's two parameters."""
    parameter = op.parameter if isinstance(op, FunctionType) else None
    if not isinstance(parameter, StructType) or len(parameter) != 2:
        raise TypeError(f"Expected a function of two parameters, but got {op}.")
    return parameter[0]


def operator_type(op: Type, state: Type, element: Type, name: str) -> Type:
    """Returns the type of a function from a state and an element to a state, which `op` must be."""
    spec = FunctionType(StructType([state, element]), state)
    spec.check_assignable_from(op, f"`{name}`")
    return spec

"""Intrinsics over sequences."""

from collections.abc import Callable, Sized
from typing import Any

from fedplug import (
    FederatedType,
    FunctionType,
    SequenceType,
    StructType,
    Type,
    Value,
    federated_computation,
    to_value,
)
from fedplug.extend import CallContext, Closure, current_trace
from fedplug.types import contains
from fedplug_intrinsics import wide
from fedplug_intrinsics.folding import operator_type, state_parameter, typed_fold
from fedplug_intrinsics.generic import generic_zero
from fedplug_intrinsics.mapping import federated_map
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.registration import pack


def _element(spec: Type) -> Type:
    if not isinstance(spec, SequenceType):
        raise TypeError(f"Expected a sequence, but got {spec}.")
    return spec.element


def _reduced(spec: StructType) -> Type:
    sequence, zero, op = spec
    accepted, returned = state_parameter(op), op.children()[-1]
    state = returned if returned.is_assignable_from(zero) else accepted
    state.check_assignable_from(zero, "`zero`")
    op = operator_type(op, state, _element(sequence), "op")
    if contains(state, FederatedType):
        raise TypeError(f"A sequence is folded in one place, so its state cannot be {state}.")
    return FunctionType(StructType([sequence, state, op]), state)


@primitive("sequence_reduce", _reduced, traceable=True)
def _reduce(context: CallContext, sequence: Any, zero: Any, op: Closure) -> Any:
    """Folds a sequence from the left."""
    return context.engine.reduce(sequence, zero, op, context.result_type)


def _where_it_is(function: Callable[..., Value], sequence: Any, *others: Any) -> Value:
    """Calls `function` on unplaced operands directly, and on placed ones through a map."""
    if isinstance(to_value(sequence).type_signature, FederatedType):
        return federated_map(
            federated_computation(function), (sequence, *others) if others else sequence
        )
    return function(to_value(sequence), *others)


def sequence_reduce(value: Any, zero: Any, op: Any) -> Value:
    """Folds a sequence from the left: `op(op(zero, first), second)` and so on.

    A placed sequence is folded where it is, and then `zero` may be at the same placement.
    """
    current_trace("`sequence_reduce`")

    def reduce(sequence: Value, start: Any) -> Value:
        return _reduce(sequence, *typed_fold(start, op, _element(sequence.type_signature)))

    if contains(to_value(zero).type_signature, FederatedType):
        return _where_it_is(reduce, value, zero)
    return _where_it_is(lambda sequence: reduce(sequence, zero), value)


@primitive("sequence_map", "<(T -> U),T*> -> U*", traceable=True)
def _map(context: CallContext, fn: Closure, sequence: Any) -> Any:
    """Calls a function on each element of a sequence."""
    return context.engine.map(sequence, fn)


def sequence_map(fn: Any, arg: Any) -> Value:
    """Calls `fn` on each element of a sequence, in order. A placed one is mapped where it is."""
    return _where_it_is(lambda sequence: _map(fn, sequence), arg)


@primitive("wide_sequence_total", _reduced, traceable=True)
def _total(context: CallContext, sequence: Any, zero: Any, add: Closure) -> Any:
    """Folds a sequence into a running total. One that is in memory is added up all at once."""
    if isinstance(sequence, Sized):
        return wide.total_of(sequence, context.parameter_type[0].element)
    return context.engine.reduce(sequence, zero, add, context.result_type)


@pack.intrinsic("T* -> T", name="sequence_sum", T="numeric, known shape")
def _sum(sequence: Value) -> Any:
    """Adds up the elements of a sequence."""
    spec = _element(sequence.type_signature)
    zero = generic_zero(wide.total_type(spec))
    total = _total(sequence, *typed_fold(zero, federated_computation(wide.add), spec))
    return wide.narrowed(total, spec)


def sequence_sum(value: Any) -> Value:
    """Adds up the elements of a sequence. A placed one is summed where it is."""
    return _where_it_is(lambda sequence: _sum(sequence), value)

"""Sums and means over the clients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fedplug import StructType, Type, Value, federated_computation
from fedplug.extend import CallContext
from fedplug_intrinsics import wide
from fedplug_intrinsics.aggregation import federated_aggregate
from fedplug_intrinsics.generic import generic_zero
from fedplug_intrinsics.primitives import primitive
from fedplug_intrinsics.registration import pack


def _member(value: Value) -> Type:
    return value.type_signature.children()[0]


def _fold(
    value: Any, total: Type, accumulate: Callable[..., Any], report: Callable[..., Any]
) -> Value:
    return federated_aggregate(
        value,
        generic_zero(total),
        federated_computation(accumulate),
        wide.wide_add,
        federated_computation(report),
    )


@pack.intrinsic("{T}@CLIENTS -> T@SERVER", T="numeric, known shape")
def federated_sum(value: Value) -> Value:
    """Adds up the clients' values. An integer total that does not fit is an OverflowError."""
    spec = _member(value)
    return _fold(
        value,
        wide.total_type(spec),
        wide.add,
        lambda total: wide.narrowed(total, spec),
    )


@primitive("nonzero_weight", "float64 -> float64")
def _nonzero_weight(context: CallContext, weight: Any) -> Any:
    """Passes on the total weight of a mean, or raises if there is none."""
    if weight == 0:
        raise ValueError("The mean is undefined: there are no clients, or their weights sum to 0.")
    return weight


def _average(value: Any, spec: Type, accumulate: Callable[[Value, Value], Any]) -> Value:
    def report(totals: Value) -> Any:
        return wide.narrowed(wide.wide_divide(totals[0], _nonzero_weight(totals[1])), spec)

    return _fold(value, StructType([wide.total_type(spec), np.float64]), accumulate, report)


@pack.intrinsic("{T}@CLIENTS -> T@SERVER", name="federated_mean", T="inexact, known shape")
def _mean(value: Value) -> Value:
    """Averages the clients' values."""

    def accumulate(totals: Value, member: Value) -> Any:
        return wide.add(totals[0], member), wide.wide_add(totals[1], np.float64(1))

    return _average(value, _member(value), accumulate)


@pack.intrinsic("<{T}@CLIENTS,{W}@CLIENTS> -> T@SERVER", T="inexact, known shape", W="real, scalar")
def federated_weighted_mean(value: Value, weight: Value) -> Value:
    """Averages the clients' values, each with its weight."""

    def accumulate(totals: Value, member: Value) -> Any:
        total = wide.wide_add_weighted(totals[0], wide.terms(member[0]), member[1])
        return total, wide.wide_add(totals[1], member[1])

    return _average((value, weight), _member(value), accumulate)


def federated_mean(value: Any, weight: Any = None) -> Value:
    """Averages the clients' values, weighted if there is a `weight`.

    With no clients, or with weights that sum to 0, the call is a ValueError.
    """
    return _mean(value) if weight is None else federated_weighted_mean(value, weight)

"""Bounds, which are either constants or estimates that follow the clients' values."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fedplug as fp
from fedplug.templates import EstimationProcess
from fedplug.types import TensorType
from fedplug_learning.aggregators.building import nothing
from fedplug_learning.ranges import checked_number

SCALAR = TensorType(np.float32)
# Bounds stay well inside float32, where they neither round to 0 nor overflow when multiplied.
LEAST_BOUND, GREATEST_BOUND = 1e-30, 1e30


def estimation(
    initialize: Callable[[], Any],
    step: Callable[[fp.Value, fp.Value], Any],
    report: Callable[[fp.Value], Any],
    member: fp.Type = SCALAR,
) -> EstimationProcess:
    """Traces a process whose `step` takes the state, then `member` at the clients."""
    start = fp.federated_computation(lambda: initialize())
    state = start.type_signature.result
    return EstimationProcess(
        start,
        fp.federated_computation(step, state, fp.FederatedType(member, fp.CLIENTS)),
        fp.federated_computation(report, state),
    )


def constant(estimate: Any, member: fp.Type = SCALAR) -> EstimationProcess:
    """Returns the process that has no state, and always reports `estimate`."""
    return estimation(
        nothing,
        lambda state, value: state,
        lambda state: fp.federated_value(estimate, fp.SERVER),
        member,
    )


def checked_bound(bound: object, name: str) -> float:
    """Returns the argument `name`, a positive number."""
    return checked_number(bound, name, LEAST_BOUND, GREATEST_BOUND)


def as_estimate(bound: float | EstimationProcess, name: str) -> EstimationProcess:
    """Returns the argument `name` as a process from the clients' float32s to one at the server."""
    if not isinstance(bound, EstimationProcess):
        return constant(np.float32(checked_bound(bound, name)))
    state = bound.state_type
    step = fp.FunctionType((state, fp.FederatedType(SCALAR, fp.CLIENTS)), state)
    actual = bound.next.type_signature
    if isinstance(actual.parameter, fp.StructType):  # The parameters' names do not matter.
        actual = fp.FunctionType(tuple(actual.parameter), actual.result)
    step.check_assignable_from(actual, f"the `next` of `{name}`")
    fp.FederatedType(SCALAR, fp.SERVER).check_assignable_from(
        bound.report.type_signature.result, f"the estimate of `{name}`"
    )
    return bound

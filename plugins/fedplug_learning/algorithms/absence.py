"""Rewrites an aggregation so that it does not see the clients that are left out.

A zero update is not enough: it would still count in a mean's divisor, or as a vote in a median.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import fedplug as fp
from fedplug import ir
from fedplug.extend import lower
from fedplug_learning.aggregators import MeanFactory
from fedplug_learning.aggregators.building import local
from fedplug_learning.aggregators.norms import zeroed_unless
from fedplug_learning.presence import sequence_present

# 1 for a client that is left out, and otherwise 0.
_FLAGS = fp.FederatedType(np.float32, fp.CLIENTS)


def ignoring_absent(step: fp.Computation) -> fp.Computation:
    """Returns the computation that takes the clients' flags, and then the argument of `step`.

    If any of its ways to the server is not a sum, a mean or a collection, all of `step` is kept as
    it is: its parts might otherwise disagree on the number of clients.
    """
    opened = ir.transform_postorder(step.ir, _opened)
    rewritable = all(node.uri in _MASKED for node in _crossings(opened))
    parameter = fp.to_type((_FLAGS, step.type_signature.parameter))
    # It is read deep inside `step`, so its name must be one that tracing and lowering never bind.
    given = ir.Reference("absence_and_operands", parameter)
    flags, operands = ir.element(given, 0), ir.element(given, 1)
    body = ir.transform_postorder(opened, lambda n: _masked(n, flags)) if rewritable else step.ir
    masked = ir.Lambda(given.name, parameter, ir.Call(body, operands))
    # The result keeps its Python containers, which the rewritten tree may have lost.
    spec = fp.FunctionType(parameter, step.type_signature.result)
    return fp.Computation.from_ir(masked).with_type(spec)


def _is_crossing(node: ir.Node) -> bool:
    def reaches(spec: fp.Type | None, placement: object) -> bool:
        leaves = fp.types.leaves(spec) if spec else ()
        return any(isinstance(t, fp.FederatedType) and t.placement is placement for t in leaves)

    spec = node.type_signature
    return (
        isinstance(node, ir.Intrinsic)
        and isinstance(spec, fp.FunctionType)
        and reaches(spec.parameter, fp.CLIENTS)
        and reaches(spec.result, fp.SERVER)
    )


def _crossings(root: ir.Node) -> list[Any]:
    return [node for node in ir.walk(root) if _is_crossing(node)]


def _opened(node: Any) -> ir.Node:
    return lower(node) if _is_crossing(node) and node.uri not in _MASKED else node


def _masked(node: Any, flags: ir.Node) -> Any:
    if not (_is_crossing(node) and node.uri in _MASKED):
        return node
    spec, original = node.type_signature, fp.Computation.from_ir(node)
    masked = fp.federated_computation(
        lambda absent, operand: _MASKED[node.uri](original, absent, operand), _FLAGS, spec.parameter
    )
    call = ir.function(spec.parameter, lambda x: ir.Call(masked.ir, ir.Struct([flags, x])), flags)
    return ir.widen(call, spec)


def _zeroed(absent: fp.Value, value: fp.Value) -> Any:
    return local(lambda flag, member: zeroed_unless(flag <= 0, member), absent, value)


def _sum(original: fp.Computation, absent: fp.Value, value: fp.Value) -> Any:
    return original(_zeroed(absent, value))


def _secure_sum(original: fp.Computation, absent: fp.Value, operands: fp.Value) -> Any:
    return original(_zeroed(absent, operands[0]), operands[1])


def _mean(_: fp.Computation, absent: fp.Value, value: Any) -> Any:
    return _mean_or_zero(value, absent * -1.0 + 1.0)


def _weighted_mean(_: fp.Computation, absent: fp.Value, operands: fp.Value) -> Any:
    return _mean_or_zero(operands[0], _zeroed(absent, operands[1]))


def _mean_or_zero(value: Any, weight: Any) -> Any:
    mean = MeanFactory().create(value.type_signature.member, weight.type_signature.member)
    return mean.next(mean.initialize(), value, weight).result


def _collect(_: fp.Computation, absent: fp.Value, value: fp.Value) -> Any:
    # They are collected apart, since a zip at the clients costs Python for each of them.
    both = fp.federated_collect(absent), fp.federated_collect(value)
    return fp.federated_map(fp.federated_computation(lambda f, v: sequence_present(f, v)), both)


_MASKED: dict[str, Callable[[fp.Computation, fp.Value, fp.Value], Any]] = {
    "federated_collect": _collect,
    "federated_mean": _mean,
    "federated_secure_modular_sum": _secure_sum,
    "federated_secure_sum": _secure_sum,
    "federated_secure_sum_bitwidth": _secure_sum,
    "federated_sum": _sum,
    "federated_weighted_mean": _weighted_mean,
}

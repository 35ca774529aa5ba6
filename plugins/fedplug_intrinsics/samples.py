"""Programs for `fedplug.testing` to try passes and strategies on. They need no backend."""

from typing import Any

import numpy as np

from fedplug import CLIENTS, Computation, FederatedType, Value, federated_computation, parse_type
from fedplug_intrinsics import api

__all__ = ["at_each_client", "programs"]


def programs() -> list[Computation]:
    """Returns programs that take any small positive numbers, with any number of clients."""
    return [federated_computation(body, *map(parse_type, types)) for body, types in _SAMPLES]


def at_each_client(function: Computation) -> Computation:
    """Returns the program that maps a local function over the clients."""
    spec = FederatedType(function.type_signature.children()[0], CLIENTS)
    program: Computation = federated_computation(lambda own: api.federated_map(function, own), spec)
    return program


@federated_computation
def _doubled(value: Value) -> Any:
    return value + value


@federated_computation
def _shift_in(total: Value, digit: Value) -> Any:
    """Its result depends on the order of the digits."""
    return _doubled(total) + digit


def local_arithmetic(first: Value, second: Value) -> Any:
    total = first + second
    _doubled(second)  # Unused, for a pass to drop.
    return {"square": total * total, "again": first + second, "ratio": first / _doubled(second)}


def closure(digits: Value, offset: Value) -> Any:
    shifted = api.sequence_map(federated_computation(lambda digit: digit + offset), digits)
    return api.sequence_reduce(shifted, np.float32(0), _shift_in)


def chained_maps(values: Value) -> Any:
    squared = federated_computation(lambda value: value * value)
    return api.federated_map(squared, api.federated_map(_doubled, values))


def totals(counts: Value) -> Any:
    ones = api.federated_value(1, CLIENTS)
    return api.federated_sum(counts), api.federated_sum(ones), api.federated_collect(counts)


def extremes(values: Value) -> Any:
    return api.federated_zip((api.federated_min(values), api.federated_max(values)))


def two_rounds(values: Value) -> Any:
    scaled = values / api.federated_broadcast(api.federated_mean(values))
    return scaled, api.federated_mean(scaled * values)


def training_round(model: Value, data: Value, weights: Value) -> Any:
    trained = api.sequence_reduce(data, api.federated_broadcast(model), _shift_in)
    return model + api.federated_mean(trained, weights)


_SAMPLES = [
    (local_arithmetic, ["float32", "float32"]),
    (closure, ["float32*", "float32"]),
    (chained_maps, ["{int32}@CLIENTS"]),
    (totals, ["{<b=int32,a=int64[2]>}@CLIENTS"]),
    (extremes, ["{float32[2]}@CLIENTS"]),
    (two_rounds, ["{float32}@CLIENTS"]),
    (training_round, ["float32[2]@SERVER", "{float32[2]*}@CLIENTS", "{float32}@CLIENTS"]),
]

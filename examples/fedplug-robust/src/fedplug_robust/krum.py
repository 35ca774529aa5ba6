"""Krum (Blanchard, El Mhamdi, Guerraoui and Stainer, 2017), which picks one client's value."""

import functools
from typing import Any

import numpy as np

import fedplug as fp
from fedplug.values import flatten
from fedplug_robust.collecting import AGGREGATION, FLOATS, at_server, count_clients
from fedplug_robust.registration import pack

_DISTANCES = fp.TensorType(np.float64, [None, None])


def _for_each_tensor(sequence: fp.SequenceType) -> fp.Type:
    return fp.types.map_tensors(lambda _: _DISTANCES, sequence.element)


@pack.kernel(_for_each_tensor)
def squared_distances(xp: Any, rows: Any) -> Any:
    """The squared distance between each two elements of a sequence, for each tensor in them."""
    flat = xp.reshape(xp.astype(rows, xp.float64), (count_clients(rows), -1))
    # Row by row: a matrix product would be quicker, but loses small distances between large values.
    return xp.stack([xp.sum(xp.square(flat - row), axis=1) for row in flat])


def _most_attackers(count: int) -> int:
    return max((count - 3) // 2, 0)


@pack.kernel(f"{_DISTANCES} -> int64")
def most_attackers(xp: Any, distances: Any) -> Any:
    """The most attackers that Krum holds against, among so many clients."""
    return _most_attackers(count_clients(distances))


@pack.kernel(f"<{_DISTANCES},int64> -> int64")
def most_central(xp: Any, distances: Any, attackers: Any) -> Any:
    """The index of the client with the least total distance to its nearest neighbours."""
    count, attackers = count_clients(distances), int(attackers)
    if not 0 <= attackers <= _most_attackers(count):
        raise ValueError(
            f"Among {count} clients, Krum holds against 0 to {_most_attackers(count)} attackers, "
            f"not {attackers}. It needs 2 * attackers + 3 clients."
        )
    # A client is at no distance from itself, unless it sent NaN or an infinity.
    [sound] = xp.nonzero(xp.linalg.diagonal(distances) == 0)
    if not sound.shape[0]:
        return 0
    ranked = xp.sort(xp.take(xp.take(distances, sound, axis=0), sound, axis=1), axis=1)
    neighbours = max(count - attackers - 2, 1)
    return sound[xp.argmin(xp.sum(ranked[:, 1 : neighbours + 1], axis=1))]


@pack.kernel("<T*,int64> -> T")
def element_at(xp: Any, rows: Any, index: Any) -> Any:
    """One element of a sequence."""
    return rows[index]


def _krum(attackers: fp.Value | None, rows: fp.Value) -> fp.Value:
    each = squared_distances(rows)
    if not (parts := flatten(each, each.type_signature)):
        return element_at(rows, 0)
    # A kernel sees one tensor at a time, and the distance is that between whole structs.
    distances = functools.reduce(fp.generic_plus, parts)
    attackers = most_attackers(distances) if attackers is None else attackers
    return element_at(rows, most_central(distances, attackers))


@pack.intrinsic("<{T}@CLIENTS,int64> -> T@SERVER", T=FLOATS)
def federated_krum_with(value: fp.Value, attackers: fp.Value) -> fp.Value:
    """The value of the client that is closest to its `clients - attackers - 2` nearest others."""
    return at_server(lambda rows: _krum(attackers, rows), value)


@pack.intrinsic(AGGREGATION, T=FLOATS)
def federated_krum(value: fp.Value) -> fp.Value:
    """Krum against the most attackers that it can bear: `(clients - 3) // 2`."""
    return at_server(lambda rows: _krum(None, rows), value)

"""A pack that replaces the implementation of `federated_secure_sum` with one that masks its terms.

The clients stand in a ring. Each adds a mask that it shares with one neighbour, and subtracts the
one that it shares with the other, so the masks cancel in the total and nowhere else.

It shows where a protocol plugs in, and is not one to deploy: the masks come from a secret that the
server makes, where real clients would agree on keys, and no client may drop out.
"""

import functools
import hashlib
import math
import secrets
from typing import Any

import numpy as np

import fedplug as fp
from fedplug.extend import CallContext, Pack
from fedplug.types import tensor_leaves
from fedplug.values import unflatten

pack = Pack("example.masking", api=1)

# Wide enough that no true total of 64-bit terms wraps.
_BYTES = 16
_MODULUS = 2 ** (8 * _BYTES)


def _mask(secret: bytes, edge: int, position: int) -> int:
    return int.from_bytes(hashlib.shake_256(secret + b"%d,%d" % (edge, position)).digest(_BYTES))


def _terms(value: Any, most: Any) -> list[int]:
    """Returns a value's integers in one list. `most` bounds them all, or each element's."""
    if isinstance(value, tuple):
        bounds = most if isinstance(most, tuple) else [most] * len(value)
        return [term for pair in zip(value, bounds, strict=True) for term in _terms(*pair)]
    terms: list[int] = np.ravel(value).tolist()
    if not all(0 <= term <= int(most) for term in terms):
        raise ValueError(f"A secure sum takes inputs from 0 to {most}, but got {value}.")
    return terms


def _masked(secret: bytes, count: int, most: Any, index: Any, value: Any) -> list[int]:
    left, right = int(index), (int(index) + 1) % count
    return [
        (term + _mask(secret, left, position) - _mask(secret, right, position)) % _MODULUS
        for position, term in enumerate(_terms(value, most))
    ]


def _add(first: list[int], second: list[int]) -> list[int]:
    return [(a + b) % _MODULUS for a, b in zip(first, second, strict=True)]


@pack.implementation("federated_secure_sum")
async def masked_sum(context: CallContext, value: Any, max_input: Any) -> Any:
    """Adds up the clients' integers. Only masked terms leave a client."""
    clients, spec = context.clients, context.result_type.member
    hide = functools.partial(_masked, secrets.token_bytes(), clients.count, max_input)
    masked = await clients.map(hide, await clients.indices(), await clients.handle(value, spec))
    leaves = tensor_leaves(spec)
    shapes = [[size or 0 for size in leaf.shape or ()] for leaf in leaves]
    zero = [0] * sum(map(math.prod, shapes))
    total = iter(await clients.fold(masked.members, zero, _add, _add))
    # NumPy raises OverflowError for a total that does not fit, as the intrinsic promises.
    tensors = [
        np.array([next(total) for _ in range(math.prod(shape))], leaf.dtype).reshape(shape)
        for leaf, shape in zip(leaves, shapes, strict=True)
    ]
    return unflatten(tensors, spec)


if __name__ == "__main__":
    ballots = fp.parse_type("{int32[2]}@CLIENTS")
    votes = fp.federated_computation(lambda value: fp.federated_secure_sum(value, 1), ballots)
    with fp.testing.plugins(pack):
        print(votes([[1, 0], [0, 1], [1, 0]]))

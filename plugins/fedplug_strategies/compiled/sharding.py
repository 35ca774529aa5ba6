"""Splits a cohort into shards: runs of neighbouring clients, since `merge` need not commute."""

import numpy as np

from fedplug.values import Array

# With more clients than this in a shard, none of them can unbalance it much.
_FEW_CLIENTS = 32
# One more shard is one more total to start and to merge, which costs about this many steps.
_STEPS_PER_SHARD = 2


def even(clients: int, shards: int) -> list[int]:
    """Returns the bounds of shards with equally many clients. Only a lone shard has none."""
    shards = max(1, min(clients, shards))
    return [clients * shard // shards for shard in range(shards + 1)]


def balanced(bytes_before: Array, steps_before: Array, threads: int, exactly: bool) -> list[int]:
    """Returns bounds that give each thread about an equal share of the data and of the steps.

    Unless there must be `exactly` a shard for each, one thread may take the first and the last.
    """
    load = bytes_before / max(1, bytes_before[-1]) + steps_before / steps_before[-1]
    whole, clients = load[-1], len(load) - 1
    few = not exactly and 1 < threads < clients <= _FEW_CLIENTS * threads
    starts = load[load < whole / threads] if few else load[:1]
    targets = starts[:, None] + np.arange(threads) * whole / threads
    cuts = np.searchsorted((load[:-1] + load[1:]) / 2, targets)
    extra = (starts[:, None] > 0) * _STEPS_PER_SHARD * whole / steps_before[-1]
    shares = np.diff(load[cuts], append=whole + starts[:, None] + extra)
    return sorted({0, *cuts[shares.max(axis=1).argmin()].tolist(), clients})

"""The median and the trimmed mean, which take each coordinate on its own."""

import math
from typing import Any

import fedplug as fp
from fedplug_robust.collecting import AGGREGATION, FLOATS, at_server, count_clients
from fedplug_robust.registration import pack

DEFAULT_TRIM = 0.2
_ALL_BUT_THE_MIDDLE = 0.5


def _tamed(xp: Any, rows: Any) -> Any:
    """Moves infinities to the nearest finite value, and NaNs to the greatest.

    They keep their rank, so they are trimmed first, and any that are left cannot swamp the rest.
    """
    finite = xp.isfinite(rows)
    least = xp.min(xp.where(finite, rows, xp.inf), axis=0)
    greatest = xp.max(xp.where(finite, rows, -xp.inf), axis=0)
    tamed = xp.where(finite, rows, xp.where(rows < 0, least, greatest))
    return xp.where(xp.any(finite, axis=0), tamed, xp.nan)


@pack.kernel("<T*,float64> -> T", T=FLOATS)
def central_mean(xp: Any, rows: Any, trim: Any) -> Any:
    """The mean of a sequence, without the share `trim` of it at each end."""
    if not 0 <= trim <= _ALL_BUT_THE_MIDDLE:
        raise ValueError(f"The trim is a share from 0 to {_ALL_BUT_THE_MIDDLE}, not {trim}.")
    count = count_clients(rows)
    # Rounded first, since 0.07 * 100 is a little more than 7.
    cut = min(math.ceil(round(float(trim) * count, 6)), (count - 1) // 2)
    tame = rows if xp.all(xp.isfinite(rows)) else _tamed(xp, xp.astype(rows, xp.float64))
    kept = xp.astype(xp.sort(tame, axis=0)[cut : count - cut], xp.float64)
    # Divided first, since the sum of huge values may overflow where their mean does not.
    return xp.astype(xp.sum(kept / kept.shape[0], axis=0), rows.dtype)


@pack.intrinsic("<{T}@CLIENTS,float64> -> T@SERVER", T=FLOATS)
def federated_trimmed_mean_with(value: fp.Value, trim: fp.Value) -> fp.Value:
    """The mean of each coordinate, without the share `trim` of the clients at each end.

    The share is rounded up to whole clients, but the middle one or two always stay.
    """
    return at_server(lambda rows: central_mean(rows, trim), value)


@pack.intrinsic(AGGREGATION, T=FLOATS)
def federated_trimmed_mean(value: fp.Value) -> fp.Value:
    """The mean of each coordinate, without a fifth of the clients at each end."""
    return federated_trimmed_mean_with(value, DEFAULT_TRIM)


@pack.intrinsic(AGGREGATION, T=FLOATS)
def federated_median(value: fp.Value) -> fp.Value:
    """The median of each coordinate. With an even number of clients, the mean of the middle two."""
    return federated_trimmed_mean_with(value, _ALL_BUT_THE_MIDDLE)

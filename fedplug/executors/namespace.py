"""`xp` for NumPy: NumPy itself, with the little that it lacks of the array API standard."""

from typing import Any

import numpy as np


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        setattr(self, name, getattr(np, name))
        return getattr(self, name)

    @staticmethod
    def astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
        return x.astype(dtype, copy=copy)  # NumPy's function takes longer than a scalar's sum.

    @staticmethod
    def sort(x: Any, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Any:
        ordered = np.sort(x, axis)
        return np.flip(ordered, axis) if descending else ordered

    @staticmethod
    def argsort(x: Any, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Any:
        if not descending:
            return np.argsort(x, axis, stable=stable)
        # Flipped before and after, so that equal elements keep their order.
        return (
            np.shape(x)[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=stable), axis)
        )


NUMPY = _NumPy()

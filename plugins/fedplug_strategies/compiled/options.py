"""The options of `compiled`, which its docstring describes."""

import functools
import os

import attrs


@functools.cache
def available_cores() -> int:
    """Returns how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@attrs.frozen
class Options:
    """None leaves a choice to the planner."""

    shards: int | None
    jit: bool | None
    cores: int
    lockstep: int | None

    @classmethod
    def checked(
        cls, shards: int | None, jit: bool | None, cores: int | None, lockstep: int | None
    ) -> "Options":
        """Returns the options that a user gave, or raises if one is wrong."""
        for name, count in (("shards", shards), ("cores", cores)):
            if count is not None and (type(count) is not int or count < 1):
                raise ValueError(f"The option `{name}` must be a positive integer, not {count!r}.")
        if not isinstance(jit, bool | None):
            raise TypeError(f"The option `jit` must be True or False, not {jit!r}.")
        is_power = type(lockstep) is int and lockstep > 0 and lockstep.bit_count() == 1
        if not (is_power or isinstance(lockstep, bool | None)):
            raise ValueError(
                f"The option `lockstep` must be True, False or a power of 2, not {lockstep!r}."
            )
        return cls(shards, jit, min(cores or available_cores(), available_cores()), lockstep)

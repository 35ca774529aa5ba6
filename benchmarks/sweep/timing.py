"""The list of cases, and how one is timed."""

import contextlib
import functools
import statistics
import time
import timeit
from collections.abc import Callable
from typing import NamedTuple

from sizes import SIZES, Size

import fedplug as fp

EVERY_SIZE = tuple(size.name for size in SIZES)
# Each size costs seconds of compiling, so some cases keep the large one that shows their cost.
WIDE, DEEP = ("small", "wide"), ("small", "deep")
_LEAST_CALLS, _LEAST_SECONDS = 3, 0.1


class Timing(NamedTuple):
    """Seconds for the first call, and the median of the later ones."""

    first: float
    warm: float


class Case(NamedTuple):
    """What is timed. A case with no baseline is only a baseline, and has no row."""

    name: str
    baseline: str | None
    sizes: tuple[str, ...]
    measure: Callable[[Size], Timing]


CASES: dict[str, Case] = {}


def measured(name: str, baseline: str | None = None, sizes: tuple[str, ...] = EVERY_SIZE):
    """Registers a function that takes its own `Timing` at a size."""

    def register(measure):
        CASES[name] = Case(name, baseline, sizes, measure)
        return measure

    return register


def case(name: str, baseline: str | None = None, sizes: tuple[str, ...] = EVERY_SIZE, **settings):
    """Registers a function from a size to the call to time, in a deployment of these settings."""

    def register(prepare):
        @functools.cache
        def started(size):
            call = prepare(size)
            return call, timeit.timeit(call, number=1)

        @measured(name, baseline, sizes)
        def measure(size):
            with fp.deployment(**settings) if settings else contextlib.nullcontext():
                call, first = started(size)
                seconds, end = [], time.perf_counter() + _LEAST_SECONDS
                while len(seconds) < _LEAST_CALLS or time.perf_counter() < end:
                    seconds.append(timeit.timeit(call, number=1))
            return Timing(first, statistics.median(seconds))

        return prepare

    return register

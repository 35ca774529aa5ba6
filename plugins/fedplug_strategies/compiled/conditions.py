"""What each mode asks of a stage. `planning` applies it, and `forecast` describes it."""

from typing import Any

from fedplug.extend import CannotStageError, Effect, LockstepStager
from fedplug.types import is_made_of, is_static
from fedplug_strategies.compiled.analysis import StageCode
from fedplug_strategies.compiled.options import Options
from fedplug_strategies.compiled.packing import Column, Ragged
from fedplug_strategies.compiled.runners import elements_in

# Machine code takes up to seconds to make, which a call of fewer loop steps would not repay. But a
# stage that is sent a model is a round, which will be called again, with cohorts of other sizes.
_JIT_STEPS, _JIT_STEPS_PER_BRANCH, _MODEL_ELEMENTS = 150, 40, 1000
# Compiling a payload's call costs about as much as interpreting it for this many steps. That
# is worth saving only in a long stage, since later calls reuse the loop.
LONG_STAGE_STEPS, _LONG_STAGE_CALLS = 16, 100
# Vectorising pays where Python's cost for each client outweighs the arithmetic.
FEWEST_VECTOR_CLIENTS = 8
_MOST_VECTOR_ELEMENTS = 1 << 12


def is_vectorisable(code: StageCode) -> bool:
    """Tells whether the code allows many clients in each NumPy operation."""
    each_client = (code.column_type, code.types.total, code.types.kept)
    return (
        code.elementwise
        and all(is_static(s) and is_made_of(s, "numeric") for s in (*each_client, code.shared_type))
        and max(map(elements_in, each_client)) <= _MOST_VECTOR_ELEMENTS
    )


def stager_factory(code: StageCode) -> Any:
    """Returns what makes the backend's stagers, or raises if the code cannot be fused."""
    if code.effect is Effect.UNKNOWN:
        raise CannotStageError("it may do I/O, which stays in client order")
    if len(code.backends) != 1:
        raise CannotStageError("it mixes backends" if code.backends else "it calls no backend")
    if code.untraceable:
        raise CannotStageError(f"{min(code.untraceable)} is implemented in Python")
    if not is_static(code.types.kept):
        raise CannotStageError(f"clients keep {code.types.kept}, whose shape is not fixed")
    [name] = code.backends
    if not hasattr(backend := code.plugins.backends[name].backend, "stager"):
        raise CannotStageError(f"the {name} backend cannot be fused")
    return backend.stager


def lockstep_stager(code: StageCode, options: Options) -> LockstepStager | None:
    """Returns the backend's, if it has one and lockstep is wanted."""
    if options.lockstep is False or options.jit is False or len(code.backends) != 1:
        return None
    backend = code.plugins.backends[min(code.backends)].backend
    if not hasattr(backend, "lockstep_stager"):
        return None
    stager: LockstepStager = backend.lockstep_stager()
    return stager if options.lockstep or stager.on_accelerator else None


def check_jit(code: StageCode, column: Column, jit: bool | None) -> None:
    """Raises if there can be no machine code, whatever the data."""
    if jit is False:
        raise CannotStageError("`jit` is off")
    known = is_static(code.shared_type) and is_static(code.types.total)
    if not known or any(isinstance(part, Ragged) for part in column.parts()):
        raise CannotStageError("a value outside any sequence has an unknown size")


def is_long(code: StageCode, jit: bool | None) -> bool:
    """Tells whether the code is so long that a small call is better interpreted."""
    return not jit and code.payload_calls >= _LONG_STAGE_CALLS


def steps_to_repay(code: StageCode, branches: int) -> int:
    """Returns how many clients and batches make machine code worth its cost."""
    if branches <= 1 and elements_in(code.shared_type) >= _MODEL_ELEMENTS:
        return 0
    return _JIT_STEPS + _JIT_STEPS_PER_BRANCH * max(0, branches - 1)

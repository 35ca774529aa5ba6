"""Exports a flat function for every size that its parameter's type allows."""

import contextlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax._src import config  # JAX has no public way to scope `jax_traceback_in_locations_limit`.
from jax.extend.core import jaxpr_as_fun

from fedplug import Type
from fedplug_jax import precision, sizes
from fedplug_jax.programs import Flat, Program

_PLATFORMS = ("cpu", "cuda", "rocm")
# Stands for every unknown size, to tell a function's own errors from the limits of symbols.
_TRIAL_SIZE = 2


def make_program(function: Flat, parameter: Type, name: str) -> Program:
    """Traces `function` in the current mode."""
    wide, jitted = precision.in_wide_mode(), jax.jit(function)
    unknown = sizes.count_unknown(parameter)
    if not unknown:
        shapes = sizes.shapes(parameter, ())
        traced = _jaxpr(jitted, shapes)
        return Program(_export(jitted, shapes), jaxpr_as_fun(traced), wide, traced)

    def attempt(ties: sizes.Ties, least: int = 1) -> jax.export.Exported | None:
        return _export(jitted, sizes.shapes(parameter, sizes.symbols(ties, least)))

    try:
        ties, exported = sizes.loosest(parameter, attempt)
    except Exception as error:
        if not _traces(jitted, sizes.shapes(parameter, [_TRIAL_SIZE] * unknown)):
            raise
        raise TypeError(
            f"JAX cannot trace {name} with the unknown sizes in {parameter}. Give those sizes, or "
            "use them only in shapes and arithmetic (`x.shape[0]`, not `len(x)`). "
            f"JAX says: {error}"
        ) from error
    if exported is None:
        return Program(None, jitted, wide)
    traced = _jaxpr(jitted, exported.in_avals)
    # If neither way works, the function has no meaning for an empty tensor, and refuses one.
    general = None
    with contextlib.suppress(Exception):
        general = attempt(ties, least=0)
    with contextlib.suppress(Exception):
        general = general or _with_empty_case(jitted, exported, parameter, ties)
    exported = general or exported
    return Program(exported, exported.call, wide, traced)


def _jaxpr(jitted: Any, shapes: Sequence[Any]) -> Any:
    jaxpr = jax.make_jaxpr(jitted)(*shapes)
    if any(isinstance(constant, jax.core.Tracer) for constant in jaxpr.consts):
        raise TypeError(
            "A JAX computation uses a value that an enclosing function is tracing. "
            "Pass it as an argument."
        )
    return jaxpr


def _traces(jitted: Any, shapes: Sequence[Any]) -> bool:
    try:
        _jaxpr(jitted, shapes)
    except Exception:
        return False
    return True


def _export(jitted: Any, shapes: Sequence[Any]) -> jax.export.Exported | None:
    """Returns the export, or None for code that traces but that only this process can run."""
    _jaxpr(jitted, shapes)
    for platforms in (_PLATFORMS, None):
        # Locations would put the user's paths in the payload, and make equal code differ.
        with config.traceback_in_locations_limit(0):
            try:
                return jax.export.export(jitted, platforms=platforms)(*shapes)
            except Exception:  # JAX refuses with several types of error. A call shows a real one.
                continue
    return None


def _with_empty_case(
    jitted: Any, nonempty: jax.export.Exported, parameter: Type, ties: sizes.Ties
) -> jax.export.Exported | None:
    """Adds a branch for an empty batch. Indexing needs one: JAX traces it for 0 or for the rest."""
    if any(ties):  # Several symbols could be empty one at a time, and an export cannot forbid it.
        return None
    unknown = sizes.symbols(ties, least=0)
    empty = sizes.shapes(parameter, [0] * len(ties))
    # The branch that is not taken must have valid shapes too.
    filled = sizes.shapes(parameter, [jax.core.max_dim(size, 1) for size in unknown])

    least, most = jax.eval_shape(jitted, *empty), jax.eval_shape(nonempty.call, *filled)

    def true_shape(low: Any, high: Any) -> Any:
        pairs = zip(low.shape, high.shape, strict=True)
        return high.update(shape=[_true_size(*pair, unknown[0]) for pair in pairs])

    def either(*arrays: Any) -> Any:
        results = jax.lax.cond(
            jnp.asarray(unknown[0]) == 0,
            lambda: list(map(_resize, jitted(*map(_resize, arrays, empty)), most)),
            lambda: nonempty.call(*map(_resize, arrays, filled)),  # type: ignore[no-untyped-call]
        )
        return list(map(_resize, results, map(true_shape, least, most)))

    return _export(jax.jit(either), sizes.shapes(parameter, unknown))


def _true_size(if_empty: int, if_filled: Any, batch: Any) -> Any:
    """Returns a result's size for any batch. It must be fixed, or the batch's own."""
    if if_empty == if_filled:
        return if_empty
    if (if_empty, if_filled) != (0, jax.core.max_dim(batch, 1)):
        raise ValueError("A result's size has no one formula.")
    return batch


def _resize(array: Any, like: jax.ShapeDtypeStruct) -> Any:
    if array.shape == like.shape:
        return array
    if like.size == 0:
        return jnp.zeros(like.shape, like.dtype)
    padding = [(0, new - old, 0) for new, old in zip(like.shape, array.shape, strict=True)]
    return jax.lax.pad(array, jnp.zeros((), like.dtype), padding)

"""Gives a traced function's unknown sizes their values, without running the user's code again.

An export can take any size too, but JAX can neither vectorise one nor look inside it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

# Given an equation, returns a function of its operands to use in its place, or None.
Rewrite = Callable[[Any], Callable[..., Any] | None]


def equations(jaxpr: Any) -> Iterator[Any]:
    """Yields every equation, at any depth."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from equations(inner)


def specialise(traced: Any, operands: Sequence[Any], rewrite: Rewrite) -> Any | None:
    """Returns the closed jaxpr for the operands' shapes, or None if it does not cover them."""
    sizes: dict[str, int] = {}
    for aval, operand in zip(traced.in_avals, operands, strict=True):
        for symbol, size in zip(aval.shape, operand.shape, strict=True):
            # Each unknown size is a symbol alone, and JAX takes it to be at least 1.
            if jax.export.is_symbolic_dim(symbol) and (
                size < 1 or sizes.setdefault(str(symbol), size) != size
            ):
                return None
    return _Substitution(sizes, rewrite).into(traced)


class _Substitution:
    def __init__(self, sizes: dict[str, Any], rewrite: Rewrite) -> None:
        self._sizes, self._rewrite = sizes, rewrite
        self._variables: dict[Any, Any] = {}

    def into(self, value: Any) -> Any:
        if jax.export.is_symbolic_dim(value):
            return int(value._evaluate(self._sizes))  # JAX has no public way to do this.
        if isinstance(value, core.Jaxpr):
            return value.replace(  # type: ignore[no-untyped-call]
                invars=self.into(value.invars),
                eqns=list(map(self._equation, value.eqns)),
                outvars=self.into(value.outvars),
            )
        if isinstance(value, core.ClosedJaxpr):
            return value.replace(jaxpr=self.into(value.jaxpr))  # type: ignore[no-untyped-call]
        if isinstance(value, core.Var) and _has_unknown_size(value.aval):
            if value not in self._variables:
                self._variables[value] = type(value)(self.into(value.aval))
            return self._variables[value]
        if isinstance(value, jax.core.ShapedArray):
            return value.update(shape=self.into(value.shape))  # type: ignore[no-untyped-call]
        if type(value) in (tuple, list):
            return type(value)(map(self.into, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(map(self.into, value))
        return value

    def _equation(self, equation: Any) -> Any:
        equation = equation.replace(
            invars=self.into(equation.invars),
            outvars=self.into(equation.outvars),
            params={name: self.into(value) for name, value in equation.params.items()},
        )
        function = _size_as_constant(equation) or self._rewrite(equation)
        if function is None:
            return equation
        [call] = jax.make_jaxpr(jax.jit(function))(*(v.aval for v in equation.invars)).eqns
        return call.replace(invars=equation.invars, outvars=equation.outvars)


def _has_unknown_size(aval: Any) -> bool:
    return any(map(jax.export.is_symbolic_dim, aval.shape))


def _size_as_constant(equation: Any) -> Callable[[], Any] | None:
    if equation.primitive.name != "dim_as_value":
        return None
    return lambda: np.asarray(equation.params["dim"], equation.outvars[0].aval.dtype)

"""What a JAX payload holds: a function from a flat list of arrays to another."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import jax
from jax.extend.core import jaxpr_as_fun

from fedplug import Type, ir
from fedplug.types import tensor_leaves
from fedplug_jax import cpu_rewrites, jaxprs, precision
from fedplug_jax.arrays import type_of_aval

Flat: TypeAlias = Callable[..., Sequence[Any]]


def on_cpu() -> bool:
    """Tells whether JAX has no accelerator to use."""
    return jax.default_backend() == "cpu"


@attrs.frozen(eq=False)
class Program:
    """A payload that is ready to call."""

    # None if the function has callbacks, which JAX cannot export.
    exported: jax.export.Exported | None
    # The form to call within another trace, which JAX can transform in the most ways.
    inline: Flat
    wide: bool
    # The closed jaxpr, for sizes of 1 or more. It is not saved.
    traced: Any = None

    @functools.cached_property
    def jitted(self) -> Flat:
        if self.exported is None:
            return jax.jit(self.inline)
        equations = jaxprs.equations(self.traced.jaxpr) if self.traced and on_cpu() else ()
        gains = any(map(cpu_rewrites.for_cpu, equations))
        return jax.jit(self.specialised if gains else self.exported.call)

    def specialised(self, *given: Any) -> Sequence[Any]:
        """Adds it to a trace as JAX's own operations, for these shapes and this device."""
        assert self.exported is not None
        rewrite = cpu_rewrites.for_cpu if on_cpu() else lambda equation: None
        # Operations are traced again as they are vectorised, and must find their own mode.
        with jax.enable_x64(self.wide):
            traced = jaxprs.specialise(self.traced, given, rewrite)
            results: Sequence[Any] = (jaxpr_as_fun(traced) if traced else self.exported.call)(
                *given
            )
        return results

    @functools.cached_property
    def convolves(self) -> bool:
        return self.exported is not None and "stablehlo.convolution" in self.exported.mlir_module()


class Serialized(bytes):
    """An export's bytes. They have no derivative, so the program that gave them is kept too."""

    program: Program

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)


def to_content(program: Program) -> Serialized | Program:
    """Returns the content of the payload for a program."""
    if program.exported is None:
        return program
    content = Serialized(program.exported.serialize())
    content.program = program
    return content


def read_program(payload: ir.Compiled) -> Program:
    """Returns the program in a payload."""
    content = payload.content
    if isinstance(content, Program):
        return content
    return content.program if isinstance(content, Serialized) else _deserialize(payload)


@functools.lru_cache(maxsize=512)
def _deserialize(payload: ir.Compiled) -> Program:
    spec = payload.type_signature
    try:
        assert isinstance(payload.content, bytes)
        with jax.enable_x64(True):
            exported = jax.export.deserialize(bytearray(payload.content))
    except Exception as error:
        raise ValueError(
            f"JAX {jax.__version__} cannot read the payload of type {spec}: it is damaged, or from "
            "a version of JAX that is too far from this one. Trace it again."
        ) from error
    if not (_fit(exported.in_avals, spec.parameter) and _fit(exported.out_avals, spec.result)):
        raise ValueError(
            f"A JAX payload has the type {spec}, but its code takes {exported.in_avals} and "
            f"gives {exported.out_avals}."
        )
    return Program(exported, exported.call, any(map(precision.is_wide, spec.children())))


def _fit(avals: Sequence[Any], spec: Type | None) -> bool:
    wanted = [] if spec is None else tensor_leaves(spec)
    return len(avals) == len(wanted) and all(
        leaf.is_assignable_from(type_of_aval(aval))
        for aval, leaf in zip(avals, wanted, strict=True)
    )

"""What plugins contribute. Making a record registers nothing."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import attrs

from fedplug.registry.protocols import Backend, Effect
from fedplug.support.lazy import resolve
from fedplug.support.naming import suggest
from fedplug.types import Signature

# In the order they run. Programs still hold their high-level intrinsics in the first.
PHASES = ("rewrite", "lower", "optimize", "fuse")


@functools.lru_cache(maxsize=4096)
def _takes_elements(function: Callable[..., Any], signature: Signature, leading: int) -> bool:
    parameters = list(inspect.signature(function).parameters.values())[leading:]
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    # An operand with a default counts only if the signature has a place for it.
    places = signature.places
    return sum(p.default is p.empty for p in positional) > 1 or 1 < places <= len(positional)


def spread(
    function: Callable[..., Any], signature: Signature, argument: Any, leading: int = 0
) -> tuple[Any, ...]:
    """Returns an intrinsic's argument as the operands of `function`, after its `leading` ones.

    A function of one operand takes the argument whole, and one of several takes its elements.
    """
    if argument is None:
        return ()
    return tuple(argument) if _takes_elements(function, signature, leading) else (argument,)


@attrs.frozen(eq=False)
class Kernel:
    """Local maths, `function(xp, *tensors)`, that is applied to each tensor of a struct."""

    function: Callable[..., Any]
    # Each output element needs only the matching input elements, so clients can be vectorised.
    elementwise: bool = False


@attrs.frozen(eq=False)
class Lowering:
    """An intrinsic written in terms of others. That of a value is given the value's type."""

    function: Callable[..., Any]


@attrs.frozen(eq=False)
class IntrinsicDefinition:
    """A URI, its signature and, unless it is only declared, a portable body."""

    uri: str
    signature: Signature
    body: Kernel | Lowering | None = None
    # The effect of a call, apart from those of its function arguments and its lowering.
    effect: Effect = Effect.NONE
    doc: str = ""

    @property
    def name(self) -> str:
        return self.uri


@attrs.frozen(eq=False)
class Implementation:
    """Native code for an intrinsic: `function(context, *operands)`, which may be async."""

    uri: str
    function: Callable[..., Any]
    strategy: str | None = None
    # It touches values only through its function operands and `context.engine`, so it can be fused.
    traceable: bool = False
    # It reads data that a real deployment must hide, so it runs only on simulations.
    simulation_only: bool = False
    # It returns values as programs hold them, so its results need no checking or converting.
    exact: bool = False

    @property
    def name(self) -> str:
        return implementation_name(self.uri, self.strategy)


def implementation_name(uri: str, strategy: str | None) -> str:
    """Returns the name under which an implementation is listed."""
    return uri if strategy is None else f"{uri} on {strategy}"


@attrs.frozen(eq=False)
class Named:
    """A record of one object, which may stay behind a "module:attribute" string."""

    name: str
    target: object

    def load(self) -> Any:
        """Returns the object, importing it if need be."""
        try:
            return resolve(self.target)
        except Exception as error:
            error.add_note(
                f"It is the target {self.target!r}, which a plugin gives for {self.name!r}."
            )
            raise


@attrs.frozen(eq=False)
class CompilerPass(Named):
    """A function from a node to a node."""

    phase: str = attrs.field(default=PHASES[0])
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    changes_type: bool = False

    def means(self, names: tuple[str, ...], other: "CompilerPass") -> bool:
        """Tells whether `other` is among `names`. A pass of the same pack needs no prefix."""
        prefix = self.name.removesuffix(self.name.rpartition("/")[2])
        return any(other.name in (name, prefix + name) for name in names)

    @phase.validator
    def _check_phase(self, _: object, phase: str) -> None:
        if phase not in PHASES:
            raise ValueError(f"Unknown phase {phase!r}.{suggest(phase, PHASES)}")


@attrs.frozen(eq=False)
class StrategyFactory(Named):
    """A callable from keyword options to a `Strategy`, and the passes that it runs by default."""

    passes: tuple[str, ...] = ()
    # Whether it may be made just to check its options: it starts nothing while `in_dry_run()`.
    dry_run: bool = False
    # The strategy whose passes and native code it has too.
    extends: str | None = None


@attrs.frozen(eq=False, slots=False)
class BackendFactory(Named):
    """A callable that makes the `Backend` for payloads with this name."""

    @functools.cached_property
    def backend(self) -> Backend:
        backend: Backend = self.load()()
        return backend


@attrs.frozen(eq=False)
class Export(Named):
    """An attribute of the `fedplug` module."""


@attrs.frozen(eq=False)
class Syntax(Named):
    """The traced function behind "zip", "select", "add", "multiply" or "divide"."""


@attrs.frozen(eq=False)
class Command(Named):
    """A subcommand of `fedplug`: a function whose parameters Typer can read."""

    summary: str = ""

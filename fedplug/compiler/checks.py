"""Finds what would stop a program, before any of it runs."""

import functools

from fedplug import ir
from fedplug.compiler.lowering import lower, lowering_of
from fedplug.ir.limits import Sizes
from fedplug.registry import Registry
from fedplug.registry.records import Implementation, Lowering
from fedplug.types import FunctionType


@functools.lru_cache(maxsize=256)
def check_registered(node: ir.Node, plugins: Registry) -> None:
    """Raises ValueError if `node` needs a URI, a backend or a name that is not there."""
    sizes = Sizes()
    for part in ir.walk(node):
        sizes.of_type(part.type_signature)  # Refuses one that would take for ever to go through.
        if isinstance(part, ir.Intrinsic):
            plugins.intrinsics.owner(part.uri)
        elif isinstance(part, ir.Compiled):
            plugins.backends.owner(part.backend)
    _check_bound(node)


def check_well_formed(node: ir.Node, plugins: Registry) -> None:
    """Raises if a name is unbound or mistyped, or if a registered intrinsic is mistyped."""
    _check_bound(node)
    for part in dict.fromkeys(part for part in ir.walk(node) if isinstance(part, ir.Intrinsic)):
        if part.uri in plugins.intrinsics:
            _check_type(part, plugins)


def _check_bound(node: ir.Node) -> None:
    if unbound := ir.check_references(node):
        names = ", ".join(sorted(unbound))
        raise ValueError(f"The program refers to {names}, which nothing binds.")


@functools.lru_cache(maxsize=256)
def check_runnable(node: ir.Node, plugins: Registry, simulation: bool) -> None:
    """Raises NotImplementedError if nothing runs an intrinsic, and TypeError if one is mistyped."""
    for part in dict.fromkeys(part for part in ir.walk(node) if isinstance(part, ir.Intrinsic)):
        how = plugins.resolve(part.uri)
        _check_type(part, plugins)
        if isinstance(how, Implementation) and how.simulation_only and not simulation:
            raise NotImplementedError(
                f"{part.uri} reads the clients' data in the clear, so it runs only on simulations. "
                f"The strategy {plugins.strategy!r} is not one, and needs its own implementation."
            )
        if isinstance(how, Lowering):
            with plugins.activate():
                lower(part)  # Refuses a lowering that never ends.
            try:
                check_runnable(lowering_of(part, how, plugins), plugins, simulation)
            except NotImplementedError as error:
                raise NotImplementedError(f"{part.uri} cannot run: {error}") from None


def _check_type(node: ir.Intrinsic, plugins: Registry) -> None:
    """A node that was loaded, or built by hand, may claim any type."""
    spec, signature = node.type_signature, plugins.intrinsics[node.uri].signature
    if isinstance(spec, FunctionType) != signature.is_function:
        raise TypeError(f"The intrinsic {node.uri} cannot have the type {spec}.")
    try:
        if isinstance(spec, FunctionType):
            result = signature.instantiate(spec.parameter).result
            spec.result.check_assignable_from(result, "its result")
        else:
            signature.check_value(spec)
    except Exception as error:  # A rule may raise anything at a type that tracing never gives it.
        reason = f" {error}" if isinstance(error, TypeError | ValueError) else ""
        raise TypeError(f"The intrinsic {node.uri} cannot have the type {spec}.{reason}") from error

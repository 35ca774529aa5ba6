"""Finds what would stop a program, before any of it runs."""

import functools

from fedplug import ir
from fedplug.compiler.lowering import lower
from fedplug.registry import Registry


@functools.lru_cache(maxsize=256)
def check_registered(node: ir.Node, plugins: Registry) -> None:
    """Raises ValueError if `node` needs a URI, a backend or a name that is not there."""
    for part in ir.walk(node):
        if isinstance(part, ir.Intrinsic):
            plugins.intrinsics.owner(part.uri)
        elif isinstance(part, ir.Compiled):
            plugins.backends.owner(part.backend)
    if unbound := ir.check_references(node):
        raise ValueError(
            f"The program refers to {', '.join(sorted(unbound))}, which nothing binds."
        )


@functools.lru_cache(maxsize=256)
def check_implemented(node: ir.Node, plugins: Registry) -> None:
    """Raises NotImplementedError if `node`, once lowered, holds something that cannot run."""
    with plugins.activate():
        lowered = lower(node)
    for part in ir.walk(lowered):
        if isinstance(part, ir.Intrinsic):
            plugins.resolve(part.uri)

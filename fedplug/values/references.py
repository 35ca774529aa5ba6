"""Clients' values that are loaded only where, and when, their work runs."""

from collections.abc import Callable
from typing import Any, final

import attrs


@final
@attrs.frozen
class ClientReference:
    """Stands, in a list of clients' values, for the value `loader(id)`.

    The loader may be called in another process, and more than once. It must give the same value.
    """

    id: Any
    loader: Callable[[Any], Any] = attrs.field(validator=attrs.validators.is_callable())


@attrs.frozen(eq=False)
class Deferred:
    """A reference as a program holds it: in the place of a member, with the way to check it."""

    reference: ClientReference
    client: int
    convert: Callable[[Any, int], Any]


def resolved(value: Any) -> Any:
    """Returns a member, or a struct of members, with each reference loaded and checked."""
    if type(value) is Deferred:
        return value.convert(value.reference.loader(value.reference.id), value.client)
    return tuple(map(resolved, value)) if type(value) is tuple else value

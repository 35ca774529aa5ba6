"""Where clients' arrays come from, and how little of that has to travel to a worker."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import attrs

from fedplug_learning.simulation.datasets.arrays import Arrays, checked


class Source(Protocol):
    """Reads clients' examples."""

    def read(self, client_id: str) -> Arrays:
        """Returns all of one client's examples."""

    def only(self, client_id: str) -> "Source":
        """Returns a source of this client that is small when pickled."""


@attrs.frozen(eq=False)
class InMemory:
    """Arrays that this process holds."""

    clients: Mapping[str, Arrays]

    def read(self, client_id: str) -> Arrays:
        return self.clients[client_id]

    def only(self, client_id: str) -> Source:
        return InMemory({client_id: self.clients[client_id]})


@attrs.frozen(eq=False)
class Mapped:
    """Another source, seen through a function."""

    source: Source
    function: Callable[[Arrays], Any]

    def read(self, client_id: str) -> Arrays:
        examples = self.function(self.source.read(client_id))
        return checked(examples, f"The mapped examples of client {client_id!r}")

    def only(self, client_id: str) -> Source:
        return Mapped(self.source.only(client_id), self.function)

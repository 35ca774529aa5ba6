"""The places where a value can be."""

import enum


class PlacementLiteral(enum.Enum):
    """A group of participants. The value is its URI in saved programs."""

    CLIENTS = "clients"
    SERVER = "server"

    @property
    def uri(self) -> str:
        return self.value

    @property
    def default_all_equal(self) -> bool:
        return self.is_server()

    def is_server(self) -> bool:
        return self is SERVER

    def is_clients(self) -> bool:
        return self is CLIENTS

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__


CLIENTS = PlacementLiteral.CLIENTS
SERVER = PlacementLiteral.SERVER

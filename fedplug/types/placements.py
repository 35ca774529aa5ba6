"""The places where a value can be."""

import enum


class PlacementLiteral(enum.Enum):
    """A group of participants. The value is its URI in saved programs."""

    CLIENTS = "clients"
    SERVER = "server"

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__


CLIENTS = PlacementLiteral.CLIENTS
SERVER = PlacementLiteral.SERVER

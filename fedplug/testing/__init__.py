"""Help with testing plugins."""

import contextlib

from fedplug.registry.discovery import Plugin, read_plugin
from fedplug.registry.lookup import adding_plugins

__all__ = ["plugins"]


def plugins(*packs: object) -> contextlib.AbstractContextManager[None]:
    """Treats packs as installed within a block, in this thread or task."""
    return adding_plugins(
        [read_plugin(pack, Plugin(getattr(pack, "name", repr(pack)))) for pack in packs]
    )

"""Adds plugins for the length of a test."""

import contextlib
from collections.abc import Iterator

from fedplug.extend import Pack
from fedplug.registry import registry
from fedplug.registry.hooks import API_VERSION
from fedplug.registry.lookup import adding_plugins
from fedplug.registry.reading import Plugin, read_plugin


def plugins(*packs: object) -> contextlib.AbstractContextManager[None]:
    """Treats packs as installed within a block, in this thread or task.

    A pack that is there already is not added again, so a test need not know whether it is.
    """
    return _adding([read_plugin(pack, Plugin(getattr(pack, "name", repr(pack)))) for pack in packs])


@contextlib.contextmanager
def _adding(wanted: list[Plugin]) -> Iterator[None]:
    present = [(plugin.pack_name, plugin.records) for plugin in registry().plugins]
    with adding_plugins(p for p in wanted if (p.pack_name, p.records) not in present):
        yield


def scratch_pack(purpose: str) -> Pack:
    """Returns an empty pack for a check's own records, whose names then clash with no others."""
    return Pack(f"fedplug.testing.{purpose}", api=API_VERSION)

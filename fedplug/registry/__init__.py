"""What plugins contribute, how they are found, and how a name is looked up."""

from fedplug.registry.lookup import Registry, registry

__all__ = ["Registry", "registry"]

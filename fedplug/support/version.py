"""The version of fedplug that is installed."""

import importlib.metadata


def installed_version() -> str:
    """Returns the version, which only the distribution's metadata holds."""
    return importlib.metadata.version("fedplug")

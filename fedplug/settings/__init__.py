"""The settings of a deployment, and where they come from."""

from fedplug.settings.current import current_settings, using_settings
from fedplug.settings.merging import DEFAULT_STRATEGY, Options, Settings

__all__ = ["DEFAULT_STRATEGY", "Options", "Settings", "current_settings", "using_settings"]

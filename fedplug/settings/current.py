"""The settings that are in force."""

import contextlib
import contextvars
import functools

from fedplug.settings.file import parse_file, read_file
from fedplug.settings.merging import Settings
from fedplug.settings.variables import our_variables, parse_variables
from fedplug.support.scoping import assigned

_current: contextvars.ContextVar[Settings | None] = contextvars.ContextVar("settings", default=None)


def current_settings() -> Settings:
    """Returns the innermost deployment's settings, or else those of the variables and the file."""
    if settings := _current.get():
        return settings
    variables = our_variables()
    path = dict(variables).get("config")
    return _outermost(variables, path, read_file(path))


# While the sources stay the same so does the object, which counts the calls.
@functools.lru_cache(maxsize=1)
def _outermost(
    variables: tuple[tuple[str, str], ...], path: str | None, content: bytes | None
) -> Settings:
    return Settings.merged(parse_file(path, content), parse_variables(variables))


def using_settings(settings: Settings) -> contextlib.AbstractContextManager[None]:
    """Makes `settings` the current ones within a block."""
    return assigned(_current, settings)

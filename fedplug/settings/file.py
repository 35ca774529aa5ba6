"""Settings from `fedplug.toml`."""

import difflib
import os
from collections.abc import Mapping
from typing import Any

import attrs

from fedplug.settings.layers import SETTINGS, Layer
from fedplug.settings.variables import variable
from fedplug.support.naming import suggest

FILE_NAME = "fedplug.toml"
_PROFILES = "profiles"


@attrs.frozen(eq=False)
class Table(Layer):
    """The top of the file, or one profile."""

    place: str = FILE_NAME

    def origin(self, name: str) -> str:
        return f"`{name}` in {self.place}"

    def hint(self, name: str, options: set[str]) -> str:
        return suggest(name.lower(), {*SETTINGS, *options} - {"profile"})


@attrs.frozen(eq=False)
class SettingsFile:
    """A file's tables. Its path is None if there is no file."""

    path: str | None = None
    top: Table = attrs.field(factory=Table)
    profiles: Mapping[str, Table] = attrs.field(factory=dict)

    def profile(self, name: str, origin: str | None) -> Table:
        """Returns a profile. `origin` says where it was asked for."""
        if name in self.profiles:
            return self.profiles[name]
        wanted = f"profile {name!r}" + (f", which {origin} asks for" if origin else "")
        if self.path is None:
            raise ValueError(f"There is no {FILE_NAME} in this directory, and so no {wanted}.")
        hint = suggest(name, self.profiles) or f" Write it as [{_PROFILES}.{name}]."
        raise ValueError(f"{self.path} has no {wanted}.{hint}")


def read_file(named: str | None) -> bytes | None:
    """Returns the content of the file `named` or, by default, of any in the current directory."""
    # Every call comes here, and asking first is cheaper than an exception.
    if named is None and not os.access(FILE_NAME, os.F_OK):
        return None
    try:
        # The content, since a file can change twice within one tick of its timestamp.
        with open(named or FILE_NAME, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError as error:
        what = f"{named}, which {variable('config')} names" if named else FILE_NAME
        raise type(error)(f"Cannot read {what}: {error.strerror}.") from None


def parse_file(named: str | None, content: bytes | None) -> SettingsFile:
    """Reads what `read_file` gives."""
    if content is None:
        return SettingsFile()
    import tomllib  # Imported late, since most programs have no file.

    path = named or FILE_NAME
    try:
        top = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8, which TOML requires. Save it so.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    profiles = top.pop(_PROFILES, {})
    if not isinstance(profiles, dict) or not all(isinstance(p, dict) for p in profiles.values()):
        raise ValueError(f"In {path}, each profile must be a table of its own: [{_PROFILES}.NAME].")
    tables = {n: _table(values, f"[{_PROFILES}.{n}] of {path}") for n, values in profiles.items()}
    return SettingsFile(path, _table(top, path), tables)


def _table(values: dict[str, Any], place: str) -> Table:
    for key in difflib.get_close_matches(_PROFILES, values, cutoff=0.75):
        if key == "profile" or isinstance(values[key], dict):
            raise ValueError(
                f"The key `{key}` in {place} is unknown. Define a profile as [{_PROFILES}.NAME], "
                f"and choose it with {variable('profile')}."
            )
    return Table(values, values.get("strategy"), place).checked()

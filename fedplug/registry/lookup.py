"""The registry: every record under its name, as one deployment sees them."""

import contextlib
import contextvars
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeAlias, TypeVar

from fedplug.registry import records
from fedplug.registry.discovery import Plugin, installed_plugins
from fedplug.settings import current_settings
from fedplug.support.naming import suggest
from fedplug.support.scoping import assigned

R = TypeVar("R")
Resolution: TypeAlias = records.Implementation | records.Kernel | records.Lowering


class Table(Generic[R]):
    """The records of one kind. Looking up a name that is unknown or contested is a ValueError."""

    def __init__(self, registry: "Registry", kind: str, noun: str) -> None:
        self._registry = registry
        self._noun = noun
        self._claims: dict[str, list[tuple[Plugin, R]]] = {}
        self._disabled: set[str] = set()
        for plugin in registry.plugins:
            for record in plugin.records.get(kind, ()):
                # An export stays reachable, so that using it can say what was disabled.
                if kind != "exports" and registry.disables(plugin, getattr(record, "uri", None)):
                    self._disabled.add(record.name)
                else:
                    self._claims.setdefault(record.name, []).append((plugin, record))

    def __contains__(self, name: object) -> bool:
        return name in self._claims

    def __iter__(self) -> Iterator[str]:
        return iter(self._claims)

    def __getitem__(self, name: str) -> R:
        return self._claim(name)[1]

    def owner(self, name: str) -> Plugin:
        """Returns the plugin whose record has this name."""
        return self._claim(name)[0]

    def claims(self, name: str) -> list[tuple[Plugin, R]]:
        """Returns every record of this name, with its owner."""
        return self._claims.get(name, [])

    def _claim(self, name: str) -> tuple[Plugin, R]:
        claims = self._claims.get(name)
        if claims is None:
            raise ValueError(self.why_missing(name))
        if len(claims) == 1:
            return claims[0]
        for preferred in self._registry.prefer:
            for claim in claims:
                if claim[0].is_called(preferred):
                    return claim
        # An intrinsic's own native code is only a default, which another pack may replace.
        rivals = [claim for claim in claims if not self._registry.is_default(*claim)]
        if len(rivals) == 1:
            return rivals[0]
        claims = rivals or claims
        owners = " and ".join(str(plugin) for plugin, _ in claims)
        raise ValueError(
            f"The {self._noun} {name!r} is registered by both {owners}. "
            f"Choose one with deployment(prefer=[{claims[0][0].name!r}])."
        )

    def why_missing(self, name: str, others: Iterable[str] = ()) -> str:
        """Explains why nothing has this name, and what might mend that."""
        if name in self._disabled:
            return f"The {self._noun} {name!r} is disabled in this deployment."
        broken = [
            f" The plugin {p} is broken. {p.error}" for p in self._registry.plugins if p.error
        ]
        hints = suggest(name, {*self._claims, *others}) + "".join(broken)
        return f"No installed plugin registers the {self._noun} {name!r}.{hints}"


class Registry:
    """An immutable view of some plugins, under a strategy and the choices of a deployment."""

    def __init__(
        self,
        plugins: Sequence[Plugin],
        strategy: str,
        prefer: Sequence[str],
        disable: Sequence[str],
    ) -> None:
        self.plugins = tuple(plugins)
        self.strategy = strategy
        self.prefer = tuple(prefer)
        self.disable = tuple(disable)
        self.intrinsics: Table[records.IntrinsicDefinition] = Table(self, "intrinsics", "intrinsic")
        self.implementations: Table[records.Implementation] = Table(
            self, "implementations", "implementation"
        )
        self.passes: Table[records.CompilerPass] = Table(self, "passes", "pass")
        self.strategies: Table[records.StrategyFactory] = Table(self, "strategies", "strategy")
        self.backends: Table[records.BackendFactory] = Table(self, "backends", "backend")
        self.exports: Table[records.Export] = Table(self, "exports", "export")
        self.syntax: Table[records.Syntax] = Table(self, "syntax", "syntax")
        self.commands: Table[records.Command] = Table(self, "commands", "command")
        self._resolved: dict[str, Resolution | None] = {}

    def disables(self, plugin: Plugin, uri: str | None = None) -> bool:
        """Tells whether the deployment has switched off a plugin, or one of its URIs."""
        return uri in self.disable or any(map(plugin.is_called, self.disable))

    def is_default(self, plugin: Plugin, record: object) -> bool:
        """Tells whether `record` is native code from the plugin that defines its intrinsic."""
        return isinstance(record, records.Implementation) and any(
            definer is plugin for definer, _ in self.intrinsics.claims(record.uri)
        )

    def check_choices(self) -> None:
        """Raises if `prefer` or `disable` names nothing: a misspelling must not pass in silence."""
        names = [plugin.name for plugin in self.plugins]
        uris = [record.uri for p in self.plugins for record in p.records.get("intrinsics", ())]
        for setting, known in (("prefer", names), ("disable", names + uris)):
            for name in getattr(self, setting):
                if name not in known and not any(p.is_called(name) for p in self.plugins):
                    raise ValueError(
                        f"`{setting}` names {name!r}, which is not installed.{suggest(name, known)}"
                    )

    def find(self, uri: str) -> Resolution | None:
        """Returns what runs an intrinsic: native code for this strategy or any, else its body."""
        if uri not in self._resolved:
            body = self.intrinsics[uri].body
            names = (records.implementation_name(uri, self.strategy), uri)
            native = (self.implementations[name] for name in names if name in self.implementations)
            self._resolved[uri] = next(native, body)
        return self._resolved[uri]

    def resolve(self, uri: str) -> Resolution:
        """Like `find`, but raises NotImplementedError if nothing runs the intrinsic."""
        if (resolution := self.find(uri)) is None:
            raise NotImplementedError(
                f"The intrinsic {uri!r}, declared by {self.intrinsics.owner(uri)}, has no "
                f"implementation for the strategy {self.strategy!r}. Install a pack that has one."
            )
        return resolution

    def activate(self) -> contextlib.AbstractContextManager[None]:
        """Makes `registry()` return this one within a block, whatever the deployment."""
        return assigned(_active, self)


_active: contextvars.ContextVar[Registry | None] = contextvars.ContextVar("registry", default=None)
_added: contextvars.ContextVar[tuple[Plugin, ...]] = contextvars.ContextVar("plugins", default=())
_view = functools.lru_cache(maxsize=32)(Registry)


def registry() -> Registry:
    """Returns the registry of the current deployment."""
    if active := _active.get():
        return active
    settings = current_settings()
    plugins = installed_plugins() + _added.get()
    return _view(plugins, settings.strategy, settings.prefer, settings.disable)


def adding_plugins(plugins: Iterable[Plugin]) -> contextlib.AbstractContextManager[None]:
    """Treats `plugins` as installed within a block."""
    return assigned(_added, (*_added.get(), *plugins))

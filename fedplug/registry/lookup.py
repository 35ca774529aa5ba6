"""The registry: every record under its name, as one deployment sees them."""

import contextlib
import contextvars
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeAlias, TypeVar

from fedplug.registry import records
from fedplug.registry.discovery import installed_plugins
from fedplug.registry.reading import Plugin
from fedplug.settings import current_settings
from fedplug.support.naming import suggest
from fedplug.support.scoping import assigned

R = TypeVar("R")
Resolution: TypeAlias = records.Implementation | records.Kernel | records.Lowering


class Table(Generic[R]):
    """The records of one kind. Looking up a name that is unknown or contested is a ValueError."""

    def __init__(self, registry: "Registry", kind: str, noun: str) -> None:
        self._registry = registry
        self.noun = noun
        self._claims: dict[str, list[tuple[Plugin, R]]] = {}
        self._disabled: dict[str, tuple[Plugin, R]] = {}
        for plugin in registry.plugins:
            for record in plugin.records.get(kind, ()):
                if registry.disables(plugin, getattr(record, "uri", None)):
                    self._disabled[record.name] = plugin, record
                elif not registry.is_displaced(plugin, record):
                    self._claims.setdefault(record.name, []).append((plugin, record))
        if kind == "exports":
            # An export stays reachable, so that using it can say what was disabled.
            self._claims = {name: [claim] for name, claim in self._disabled.items()} | self._claims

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

    def contenders(self, name: str) -> list[tuple[Plugin, R]]:
        """Returns the claims that `prefer` leaves standing. More than one is a clash."""
        claims = self.claims(name)
        if len(claims) < 2:
            return claims
        for preferred in self._registry.prefer:
            claims = [claim for claim in claims if claim[0].is_called(preferred)] or claims
        # An intrinsic's own native code is only a default, which another pack may replace.
        return [claim for claim in claims if not self._registry.is_default(*claim)] or claims

    def _claim(self, name: str) -> tuple[Plugin, R]:
        claims = self.contenders(name)
        if len(claims) == 1:
            return claims[0]
        if not claims:
            raise ValueError(self.why_missing(name))
        first, *others = (plugin for plugin, _ in claims)
        unique = (n for n in first.names if not any(other.is_called(n) for other in others))
        raise ValueError(
            f"The {self.noun} {name!r} is registered by {'both ' * (len(others) == 1)}"
            f"{' and '.join(map(str, [first, *others]))}. "
            f"Choose one with deployment(prefer=[{next(unique, first.name)!r}])."
        )

    def why_missing(self, name: str, others: Iterable[str] = ()) -> str:
        """Explains why nothing has this name, and what might mend that."""
        if name in self._disabled:
            return f"The {self.noun} {name!r} is disabled in this deployment."
        hints = self._registry.hints(name, {*self._claims, *others})
        return f"No installed plugin registers the {self.noun} {name!r}.{hints}"


class Registry:
    """An immutable view of some plugins, under a strategy and the choices of a deployment."""

    def __init__(
        self,
        plugins: Sequence[Plugin],
        strategy: str,
        prefer: Sequence[str],
        disable: Sequence[str],
    ) -> None:
        # One pack may be reached twice: by two entry points, or by one and by a test.
        distinct: dict[int, Plugin] = {}
        for plugin in plugins:
            distinct.setdefault(id(plugin if plugin.source is None else plugin.source), plugin)
        self.plugins = tuple(distinct.values())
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

    def is_displaced(self, plugin: Plugin, record: object) -> bool:
        """Tells whether `record` is native code for a definition that `prefer` has turned down."""
        return (
            isinstance(record, records.Implementation)
            and self.is_default(plugin, record)
            and all(definer is not plugin for definer, _ in self.intrinsics.contenders(record.uri))
        )

    def hints(self, name: str, known: Iterable[str]) -> str:
        """Returns sentences on a missing name: what is like it, and which plugins are broken."""
        broken = (plugin for plugin in self.plugins if plugin.error and not self.disables(plugin))
        return suggest(name, known) + "".join(f" {plugin.complaint}" for plugin in broken)

    def check_choices(self, *settings: str) -> None:
        """Raises if `prefer` or `disable` names nothing: a misspelling must not pass in silence."""
        for setting in settings or ("prefer", "disable"):
            for name in getattr(self, setting):
                known = {alias for plugin in self.plugins for alias in plugin.names}
                if setting == "disable":
                    known |= {r.uri for p in self.plugins for r in p.records.get("intrinsics", ())}
                if name not in known and not any(p.is_called(name) for p in self.plugins):
                    hints = self.hints(name, known)
                    raise ValueError(f"`{setting}` names {name!r}, which is not installed.{hints}")

    def under(self, strategy: str) -> "Registry":
        """Returns the same plugins and choices under another strategy."""
        return shared_view(self.plugins, strategy, self.prefer, self.disable)

    def joined(self, *others: "Registry") -> "Registry":
        """Returns the same choices over the plugins of `others` too."""
        added = [
            p for view in others if view is not self for p in view.plugins if p not in self.plugins
        ]
        return (
            shared_view((*self.plugins, *added), self.strategy, self.prefer, self.disable)
            if added
            else self
        )

    @functools.cached_property
    def lineage(self) -> list[str]:
        """The strategy's name, and those that it extends, nearest first. They may be unknown."""
        names = [self.strategy]
        while len(claims := self.strategies.contenders(names[-1])) == 1:
            if (base := claims[0][1].extends) is None:
                break
            if base in names:
                raise ValueError(f"The strategy {base!r} extends itself.")
            names.append(base)
        return names

    def find(self, uri: str) -> Resolution | None:
        """Returns what runs an intrinsic: the nearest strategy's native code, else its body."""
        if uri not in self._resolved:
            body = self.intrinsics[uri].body
            names = (records.implementation_name(uri, each) for each in (*self.lineage, None))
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
# Caches go by a registry's identity, so equal choices must give the same one.
shared_view = functools.lru_cache(maxsize=32)(Registry)


def registry() -> Registry:
    """Returns the registry of the current deployment."""
    if active := _active.get():
        return active
    settings = current_settings()
    plugins = installed_plugins() + _added.get()
    return shared_view(plugins, settings.strategy, settings.prefer, settings.disable)


def adding_plugins(plugins: Iterable[Plugin]) -> contextlib.AbstractContextManager[None]:
    """Treats `plugins` as installed within a block."""
    return assigned(_added, (*_added.get(), *plugins))

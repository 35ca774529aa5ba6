"""The settings that all the sources come to."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from fedplug.settings.file import SettingsFile
from fedplug.settings.layers import SETTINGS, Layer

DEFAULT_STRATEGY = "compiled"


class Options(dict[str, Any]):
    """The options that may be for one strategy. Only it can tell which of them it takes."""

    def __init__(self, layers: Iterable[Layer] = (), strategy: str | None = None) -> None:
        # Every option that was given, for whichever strategy, with the weakest first.
        self.given = [(n, layer) for layer in layers for n in layer.values if n not in SETTINGS]
        super().__init__(
            (name, layer.values[name])
            for name, layer in self.given
            if layer.strategy in (None, strategy)
        )


@attrs.frozen(eq=False)
class Settings:
    """How computations run. `options` go to the strategy."""

    strategy: str = DEFAULT_STRATEGY
    num_clients: int | None = None
    seed: int | None = None
    passes: tuple[str, ...] = ()
    prefer: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    options: Options = attrs.field(factory=Options)
    profile: str | None = None
    # Numbers the calls since the seed was set.
    calls: Iterator[int] = attrs.field(factory=itertools.count, repr=False)
    file: SettingsFile = attrs.field(factory=SettingsFile, repr=False)
    # What overrides the file, with the weakest first, and the layer that decided each name.
    _overrides: tuple[Layer, ...] = attrs.field(default=(), repr=False)
    _deciders: Mapping[str, Layer] = attrs.field(factory=dict, repr=False)

    @classmethod
    def merged(cls, file: SettingsFile, *overrides: Layer) -> "Settings":
        """Returns the file's top, under its chosen profile, under each override in turn."""
        chosen = [layer for layer in overrides if "profile" in layer.values][-1:]
        profile = [file.profile(by.values["profile"], by.origin("profile")) for by in chosen]
        layers = [file.top, *profile, *overrides]
        deciders = {name: layer for layer in layers for name in layer.values if name in SETTINGS}
        values = {name: layer.values[name] for name, layer in deciders.items()}
        options = Options(layers, values.get("strategy", DEFAULT_STRATEGY))
        return cls(**values, options=options, file=file, overrides=overrides, deciders=deciders)

    def updated(self, **given: Any) -> "Settings":
        """Returns these settings with the `given` ones in their place. None leaves one as it is."""
        layer = Layer({name: value for name, value in given.items() if value is not None}).checked()
        # One strategy's options mean nothing to another, which an inner deployment may choose.
        layer = attrs.evolve(layer, strategy=self._under(layer).strategy)
        settings = self._under(layer)
        setters = [layer, self.file.profiles.get(layer.values.get("profile", ""), layer)]
        seeded_here = settings._deciders.get("seed") in setters or settings.seed != self.seed
        return settings if seeded_here else attrs.evolve(settings, calls=self.calls)

    def _under(self, layer: Layer) -> "Settings":
        return self.merged(self.file, *self._overrides, layer)

    @contextlib.contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Makes a ValueError in a block name the file or variable that set `name`, if one did."""
        try:
            yield
        except ValueError as error:
            if name in self._deciders and (origin := self._deciders[name].origin(name)):
                raise ValueError(f"{origin}: {error}") from None
            raise

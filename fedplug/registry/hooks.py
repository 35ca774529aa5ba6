"""The hooks that a plugin may implement. Each runs once, and their order means nothing."""

from collections.abc import Iterable

import pluggy

from fedplug.registry import records

# Raised when a change breaks plugins. A plugin states its own as the attribute `api`.
API_VERSION = 1

hookspec = pluggy.HookspecMarker("fedplug")
hookimpl = pluggy.HookimplMarker("fedplug")


class HookSpecs:
    @hookspec
    def fedplug_intrinsics(self) -> Iterable[records.IntrinsicDefinition] | None:
        """Returns the intrinsics that the plugin defines."""

    @hookspec
    def fedplug_implementations(self) -> Iterable[records.Implementation] | None:
        """Returns native code for intrinsics, its own or others'."""

    @hookspec
    def fedplug_passes(self) -> Iterable[records.CompilerPass] | None:
        """Returns passes. One runs only where a strategy or a deployment names it."""

    @hookspec
    def fedplug_strategies(self) -> Iterable[records.StrategyFactory] | None:
        """Returns ways to hold and run clients."""

    @hookspec
    def fedplug_backends(self) -> Iterable[records.BackendFactory] | None:
        """Returns ways to run payloads."""

    @hookspec
    def fedplug_exports(self) -> Iterable[records.Export] | None:
        """Returns attributes for the `fedplug` module."""

    @hookspec
    def fedplug_syntax(self) -> Iterable[records.Syntax] | None:
        """Returns the meaning of syntax on traced values."""

    @hookspec
    def fedplug_commands(self) -> Iterable[records.Command] | None:
        """Returns subcommands."""


# Each hook's name, less its prefix, and the class of its records.
KINDS: dict[str, type] = {
    "intrinsics": records.IntrinsicDefinition,
    "implementations": records.Implementation,
    "passes": records.CompilerPass,
    "strategies": records.StrategyFactory,
    "backends": records.BackendFactory,
    "exports": records.Export,
    "syntax": records.Syntax,
    "commands": records.Command,
}

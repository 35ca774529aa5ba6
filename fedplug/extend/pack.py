"""`Pack`: a plugin whose decorators build its records."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from fedplug.registry import records
from fedplug.registry.hooks import hookimpl
from fedplug.registry.protocols import Effect
from fedplug.tracing.intrinsics import IntrinsicFunction
from fedplug.types import Signature
from fedplug.types.signatures import SignatureSpec

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")
_Definer = Callable[[Callable[..., Any]], IntrinsicFunction]


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _check_name(name: object, decorator: str) -> None:
    """A decorator with no brackets would otherwise register nothing, in silence."""
    if not isinstance(name, str):
        raise TypeError(f'Expected a name, as in @pack.{decorator}("name"), but got {name!r}.')


class Pack:
    """A plugin. Point a `fedplug` entry point at it, or add it with `fedplug.testing.plugins`.

    A `target` below is an object, or a "module:attribute" string that is imported when needed.

    Args:
        name: The pack's name. Its intrinsics and passes are called "<name>/<their name>".
        api: The version of the plugin API that it is written for.
        prefix: What to put before those names instead; "" gives bare names.
    """

    def __init__(self, name: str, *, api: int, prefix: str | None = None) -> None:
        self.name = name
        self.api = api
        self._prefix = f"{name}/" if prefix is None else prefix
        self._records: dict[tuple[type, str], Any] = {}

    def _add(self, record: Any) -> None:
        if self._records.setdefault((type(record), record.name), record) is not record:
            raise ValueError(f"The pack {self.name} already has a record named {record.name!r}.")

    def _all(self, kind: type[R]) -> list[R]:
        return [record for record in self._records.values() if type(record) is kind]

    def _define(
        self, name: str | None, signature: Signature, body: records.Kernel | records.Lowering
    ) -> IntrinsicFunction:
        function, leading = body.function, int(isinstance(body, records.Kernel))
        uri, doc = self._prefix + (name or function.__name__), inspect.getdoc(function) or ""
        definition = records.IntrinsicDefinition(uri, signature, body, doc=doc)
        self._add(definition)
        parameters = list(inspect.signature(function).parameters.values())[leading:]
        return IntrinsicFunction(definition, inspect.Signature(parameters))

    def kernel(
        self,
        signature: SignatureSpec,
        *,
        name: str | None = None,
        elementwise: bool = False,
        **constraints: str,
    ) -> _Definer:
        """Defines an intrinsic by its maths on each tensor: `function(xp, *operands)`.

        Say `elementwise=True` if it only combines matching elements, to let it be vectorised.
        """
        parsed = Signature.of(signature, **constraints)
        return lambda function: self._define(name, parsed, records.Kernel(function, elementwise))

    def intrinsic(
        self, signature: SignatureSpec, *, name: str | None = None, **constraints: str
    ) -> _Definer:
        """Defines an intrinsic by traced code over other intrinsics, which is its lowering."""
        parsed = Signature.of(signature, **constraints)
        return lambda function: self._define(name, parsed, records.Lowering(function))

    def declare(
        self,
        name: str,
        signature: SignatureSpec,
        *,
        effect: Effect = Effect.UNKNOWN,
        doc: str = "",
        **constraints: str,
    ) -> IntrinsicFunction:
        """Defines an intrinsic that runs only where some pack gives it an implementation."""
        parsed = Signature.of(signature, **constraints)
        definition = records.IntrinsicDefinition(self._prefix + name, parsed, None, effect, doc)
        self._add(definition)
        return IntrinsicFunction(definition)

    def implementation(
        self,
        uri: str | IntrinsicFunction,
        strategy: str | None = None,
        *,
        traceable: bool = False,
        simulation_only: bool = False,
        exact: bool = False,
    ) -> Callable[[F], F]:
        """Gives any pack's intrinsic native code, `function(context, *operands)`, sync or async.

        Say `traceable=True` if it touches values only through function operands and
        `context.engine`, to let it be fused, and `simulation_only=True` if it reads data that a
        real deployment must hide. Its result is converted to its type, unless it is `exact`.
        """
        name = uri.uri if isinstance(uri, IntrinsicFunction) else uri
        _check_name(name, "implementation")
        return self._recording(
            lambda f: records.Implementation(name, f, strategy, traceable, simulation_only, exact)
        )

    def compiler_pass(
        self,
        name: str,
        *,
        phase: str = records.PHASES[0],
        before: str | Iterable[str] = (),
        after: str | Iterable[str] = (),
        changes_type: bool = False,
    ) -> Callable[[F], F]:
        """Defines a pass, `function(node, **options) -> node`, and its place in a pipeline."""
        _check_name(name, "compiler_pass")
        first, last = _names(before), _names(after)
        return self._recording(
            lambda f: records.CompilerPass(self._prefix + name, f, phase, first, last, changes_type)
        )

    def syntax(self, operation: str) -> Callable[[F], F]:
        """Gives a piece of syntax on traced values its meaning."""
        _check_name(operation, "syntax")
        return self._recording(lambda function: records.Syntax(operation, function))

    def _recording(self, make: Callable[[Any], object]) -> Callable[[F], F]:
        def decorator(function: F) -> F:
            self._add(make(function))
            return function

        return decorator

    def strategy(
        self,
        name: str,
        target: object,
        *,
        passes: str | Iterable[str] = (),
        dry_run: bool = False,
        extends: str | None = None,
    ) -> None:
        """Adds a strategy: a callable of keyword options, and the passes it runs by default.

        With `dry_run`, `fedplug plugins --check` calls it to check the options' values. It must
        then start nothing while `in_dry_run()`. One that `extends` another, which it wraps or
        subclasses, also has that one's passes and native code.
        """
        self._add(records.StrategyFactory(name, target, _names(passes), dry_run, extends))

    def backend(self, name: str, target: object) -> None:
        """Adds the backend that runs payloads with this name: a callable of no arguments."""
        self._add(records.BackendFactory(name, target))

    def export(self, name: str, target: object) -> None:
        """Makes `target` available as `fedplug.<name>`."""
        self._add(records.Export(name, target))

    def command(self, name: str, target: object, *, summary: str = "") -> None:
        """Adds `fedplug <name>`: a function whose parameters Typer can read."""
        self._add(records.Command(name, target, summary))

    @hookimpl
    def fedplug_intrinsics(self) -> list[records.IntrinsicDefinition]:
        return self._all(records.IntrinsicDefinition)

    @hookimpl
    def fedplug_implementations(self) -> list[records.Implementation]:
        return self._all(records.Implementation)

    @hookimpl
    def fedplug_passes(self) -> list[records.CompilerPass]:
        return self._all(records.CompilerPass)

    @hookimpl
    def fedplug_strategies(self) -> list[records.StrategyFactory]:
        return self._all(records.StrategyFactory)

    @hookimpl
    def fedplug_backends(self) -> list[records.BackendFactory]:
        return self._all(records.BackendFactory)

    @hookimpl
    def fedplug_exports(self) -> list[records.Export]:
        return self._all(records.Export)

    @hookimpl
    def fedplug_syntax(self) -> list[records.Syntax]:
        return self._all(records.Syntax)

    @hookimpl
    def fedplug_commands(self) -> list[records.Command]:
        return self._all(records.Command)

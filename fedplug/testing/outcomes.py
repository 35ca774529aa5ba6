"""What came of running a program: a result or an error."""

import copy
from typing import Any

import attrs

from fedplug.registry import registry
from fedplug.runtime import deployment
from fedplug.testing.arguments import Case
from fedplug.testing.comparing import difference
from fedplug.testing.laws import Law, describe
from fedplug.tracing import Computation
from fedplug.types import Type

# What a program may raise on purpose, for an argument of the right type.
REFUSALS = (ValueError, OverflowError)


@attrs.frozen
class Outcome:
    """A result, unless there is an `error`."""

    result: Any = None
    error: Exception | None = None
    # How the run changed the argument that it was given, if it did.
    damage: str | None = None

    def __str__(self) -> str:
        return describe(self.error) if self.error else f"{self.result!s:.200}"


def run(program: Computation, case: Case) -> Outcome:
    """Calls a program in the current deployment, under a fixed seed."""
    parameter, argument = program.type_signature.parameter, copy.deepcopy(case.argument)
    try:
        with deployment(num_clients=case.count, seed=0):
            result = program() if parameter is None else program(argument)
    except Exception as error:
        return Outcome(error=error)
    return Outcome(result, damage=parameter and difference(argument, case.argument, parameter, 0))


def require_same(
    law: Law,
    setting: str,
    actual: Outcome,
    wanted: Outcome,
    spec: Type,
    tolerance: float | None = None,
) -> None:
    """Fails the check unless two runs gave the same result, or both refused."""
    if not (actual.error or wanted.error):
        found = difference(actual.result, wanted.result, spec, tolerance)
        law.require(not found, f"{setting} it gave {found}.")
    elif not all(isinstance(outcome.error, REFUSALS) for outcome in (actual, wanted)):
        law.broken(f"{setting} it gave {actual} against {wanted}.", actual.error or wanted.error)


def samples() -> Any:
    """Returns the plugin export with sample programs, which the kernel has no intrinsics for."""
    return registry().exports["samples"].load()

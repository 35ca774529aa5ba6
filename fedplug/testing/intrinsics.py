"""`check_intrinsic`."""

import contextlib
import copy
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from fedplug import ir
from fedplug.registry import registry
from fedplug.registry.hooks import hookimpl
from fedplug.registry.records import IntrinsicDefinition
from fedplug.runtime import deployment
from fedplug.testing import arguments, subjects
from fedplug.testing.arguments import CLIENT_COUNTS, Case
from fedplug.testing.comparing import difference
from fedplug.testing.installing import plugins
from fedplug.testing.laws import Law, describe
from fedplug.testing.outcomes import REFUSALS, Outcome, require_same, run, samples
from fedplug.testing.sharding import LAYOUTS, ONE_SHARD, sharded
from fedplug.tracing import Computation, federated_computation
from fedplug.tracing.intrinsics import IntrinsicFunction
from fedplug.types import FederatedType, Type, contains

_SHARDS = 3


def check_intrinsic(
    intrinsic: str | Callable[..., Any],
    *given: Any,
    argument_type: Any = None,
    examples: Iterable[Any] = (),
    expected: Callable[..., Any] | None = None,
    clients: Iterable[int] = CLIENT_COUNTS,
    strategies: str | Iterable[str] | None = None,
    tolerance: float | None = None,
) -> None:
    """Checks that an intrinsic gives one answer, however it is run.

    It is run with 0, 1 and many clients, on uneven and empty shards, as native code and as its
    lowering, and on every strategy. With no clients, it may raise ValueError.

    Args:
        intrinsic: The intrinsic, its URI, or a function that calls intrinsics on traced values.
        given: Any of the next three, by position. Several types are those of its operands.
        argument_type: By default that of the first example, or else one that the signature takes.
        examples: Arguments, with a tuple for several operands. Their clients are also cut and
            repeated to each number in `clients`. By default, small positive numbers are made up.
        expected: Gives the right result for an argument, or raises ValueError if there is none.
        clients: The numbers of clients to try.
        strategies: The names of those to run on. By default, all that can start with no options.
        tolerance: The relative and absolute error allowed in floats. By default it suits the dtype.
    """
    types, shown = [] if argument_type is None else [argument_type], list(examples)
    for item in given:
        if subjects.is_type(item):
            types.append(item)
        elif callable(item):
            expected = item
        else:
            shown.append(item)
    name, function = subjects.emitter(intrinsic)
    spec = subjects.argument_type(name, types, shown)
    subject = f"The intrinsic {name}"
    with Law(subject, "it takes its argument's type").on_error(f"For {spec}"):
        program = _program(function, spec)
    if not (counts := list(clients)):
        raise ValueError("`clients` must hold at least one number of clients.")
    names = [strategies] if isinstance(strategies, str) else strategies and list(strategies)
    _Check(subject, program, _cases(spec, shown, counts), tolerance).all(expected, names)
    if spec and not shown and not contains(program.type_signature, FederatedType):
        # Mapped over clients, local code may be vectorised or compiled.
        mapped = samples().at_each_client(program)
        cases = _cases(mapped.type_signature.parameter, [], counts)
        _Check(f"{subject}, run at each client,", mapped, cases, tolerance, local=True).all(
            None, names
        )


def _program(function: Callable[..., Any], spec: Type | None) -> Computation:
    def checked(argument: Any) -> Any:
        if isinstance(function, IntrinsicFunction):
            return function.for_argument(spec)(argument)
        return subjects.call(function, argument, spec)

    program: Computation = (
        federated_computation(checked, spec) if spec else federated_computation(lambda: function())
    )
    return program


def _cases(spec: Type | None, examples: Sequence[Any], counts: Sequence[int]) -> list[Case]:
    if spec is None or not examples:
        return [arguments.made_up(spec, count) for count in counts]
    cases = [arguments.given(example, spec) for example in examples]
    others = (arguments.resized(case, spec, count) for case in cases for count in counts)
    return [*cases, *filter(None, others)]


@attrs.define
class _Check:
    subject: str
    program: Computation
    cases: list[Case]
    tolerance: float | None
    # Some client's sequence is empty, which local code may refuse however many clients there are.
    local: bool = False
    # The first way that could run the program, and its outcomes. Every other way must match them.
    _first: tuple[str, list[Outcome]] | None = None

    def all(self, expected: Callable[..., Any] | None, strategies: Iterable[str] | None) -> None:
        law = Law(self.subject, "its result does not depend on the shards")
        for layout in LAYOUTS:
            with sharded(layout):
                self._compare(law, f"on {layout}", self.program, expected)
        with sharded(ONE_SHARD):
            self._check_shared_values()
        law = Law(self.subject, "native code agrees with the lowering")
        with _without_native_code(self.program) as portable, sharded(ONE_SHARD):
            if portable:
                self._compare(law, "as its lowering", portable, expected)
        law = Law(self.subject, "it gives the same result on every strategy")
        for where, started in _deployments(strategies):
            with started:
                self._compare(law, where, self.program, expected)
        Law(self.subject, "something runs it").require(
            self._first, "It has no kernel, lowering or implementation for any strategy here."
        )

    def _compare(
        self, law: Law, where: str, program: Computation, expected: Callable[..., Any] | None
    ) -> None:
        outcomes = [run(program, case) for case in self.cases]
        if all(isinstance(outcome.error, NotImplementedError) for outcome in outcomes):
            return
        for case, outcome in zip(self.cases, outcomes, strict=True):
            Law(self.subject, "it leaves its argument unchanged").require(
                not outcome.damage, f"With {case}, {where}, the argument became {outcome.damage}."
            )
        if self._first is None:
            self._first = where, outcomes
            for case, outcome in zip(self.cases, outcomes, strict=True):
                self._judge(f"With {case}, {where},", case, outcome, expected)
            return
        first, wanted = self._first
        for case, *pair in zip(self.cases, outcomes, wanted, strict=True):
            setting = f"With {case}, {where} and not {first},"
            require_same(law, setting, pair[0], pair[1], self._result_type, self.tolerance)

    def _check_shared_values(self) -> None:
        """A broadcast value is held once, and not for each client, which native code may forget."""
        spec, case = self._parameter, max(self.cases, key=lambda case: case.count)
        if not (spec and (alike := arguments.all_alike(case, spec))):
            return
        if (wanted := run(self.program, alike)).error:
            return
        shared_type, shared = arguments.as_shared(alike.argument, spec)
        program = Computation(ir.function(shared_type, lambda arg: ir.Call(self.program.ir, arg)))
        law = Law(self.subject, "it takes a value that all clients share")
        actual = run(program, Case(shared, case.count))
        require_same(law, f"With {alike},", actual, wanted, self._result_type, self.tolerance)

    def _judge(
        self, setting: str, case: Case, outcome: Outcome, expected: Callable[..., Any] | None
    ) -> None:
        wanted = expected and self._wanted(expected, case)
        may_refuse = self.local or not case.count or wanted
        if outcome.error and not (may_refuse and isinstance(outcome.error, REFUSALS)):
            law = Law(self.subject, "it runs with 1 or many clients, and with 0 runs or refuses")
            hint = " A refusal is a ValueError." * (not case.count)
            law.broken(f"{setting} it raised {outcome}.{hint}", outcome.error)
        if wanted:
            law = Law(self.subject, "it gives the expected result")
            require_same(law, setting, outcome, wanted, self._result_type, self.tolerance)

    def _wanted(self, expected: Callable[..., Any], case: Case) -> Outcome | None:
        """Returns None where `expected` has no view: few are written with no clients in mind."""
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                result = subjects.call(expected, copy.deepcopy(case.argument), self._parameter)
            # NaN is NumPy's way to say that there is no answer.
            if not case.count and _has_nan(result):
                return None
            difference(result, result, self._result_type)  # Raises if its structure is wrong.
        except Exception as error:
            if not case.count:
                return None
            if not isinstance(error, REFUSALS):
                error.add_note(f"Raised for the result of `expected`, with {case}.")
                raise
            return Outcome(error=error)
        return Outcome(result)

    @property
    def _parameter(self) -> Type | None:
        return self.program.type_signature.parameter

    @property
    def _result_type(self) -> Type:
        return self.program.type_signature.result


def _has_nan(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_nan, value.values() if isinstance(value, dict) else value))
    return bool(np.any(value != value))


@attrs.frozen(eq=False)
class _Twins:
    """A plugin with copies of some intrinsics, under URIs that no native code claims."""

    definitions: list[IntrinsicDefinition]
    name = "fedplug.testing.twins"

    @hookimpl
    def fedplug_intrinsics(self) -> list[IntrinsicDefinition]:
        return self.definitions


@contextlib.contextmanager
def _without_native_code(program: Computation) -> Iterator[Computation | None]:
    """Gives the program as its intrinsics' own bodies run it, or None if nothing replaces them."""
    known, twins = registry(), {}
    replaced = {
        record.uri
        for name in known.implementations
        for _, record in known.implementations.claims(name)
    }

    def swap(node: ir.Node) -> ir.Node:
        if not isinstance(node, ir.Intrinsic) or node.uri not in replaced:
            return node
        if (definition := known.intrinsics[node.uri]).body is None:
            return node
        twins[node.uri] = attrs.evolve(definition, uri=f"{_Twins.name}/{node.uri}")
        return ir.Intrinsic(twins[node.uri].uri, node.type_signature)

    portable = Computation(ir.transform_postorder(program.ir, swap), program.type_signature)
    with plugins(_Twins(list(twins.values()))):
        yield portable if twins else None


def _deployments(names: Iterable[str] | None) -> Iterator[tuple[str, contextlib.ExitStack]]:
    """Starts each strategy in turn, and once more with several shards if it has that option."""
    installed = registry().strategies
    for name in installed if names is None else names:
        try:
            takes_shards = "shards" in inspect.signature(installed[name].load()).parameters
            variants: list[dict[str, Any]] = [{}, {"shards": _SHARDS}] if takes_shards else [{}]
            for options in variants:
                started = contextlib.ExitStack()
                started.enter_context(deployment(strategy=name, passes=[], **options))
                yield f"on the strategy {name!r}" + f" in {_SHARDS} shards" * bool(options), started
        except Exception as error:
            if names is not None:
                raise
            if not isinstance(error, ImportError):  # An extra that is not installed is no fault.
                message = f"Skipped the strategy {name!r}, which did not start: {describe(error)}"
                warnings.warn(message, stacklevel=4)

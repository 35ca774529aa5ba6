"""`check_pass`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs

from fedplug import ir
from fedplug.compiler import run_passes
from fedplug.compiler.checks import check_registered
from fedplug.registry import registry
from fedplug.registry.records import CompilerPass
from fedplug.testing import arguments
from fedplug.testing.arguments import CLIENT_COUNTS, Case
from fedplug.testing.effects import Witness
from fedplug.testing.installing import plugins, scratch_pack
from fedplug.testing.laws import Law, describe
from fedplug.testing.outcomes import REFUSALS, require_same, run, samples
from fedplug.testing.sharding import sharded
from fedplug.tracing import Computation
from fedplug.types import FunctionType

_Program = tuple[ir.Node, list[Case]]


def check_pass(
    compiler_pass: str | Callable[..., ir.Node],
    *given: Any,
    programs: Iterable[Any] = (),
    same_results: bool = True,
    tolerance: float | None = None,
    **options: Any,
) -> None:
    """Checks that a pass keeps each program's type, names, results and effects.

    Args:
        compiler_pass: The pass's name, or its function, which need not be registered.
        given: Programs, or lists of them, by position.
        programs: Each is a computation, a node, or a `(computation, argument)` pair. By default,
            samples, of which the pass may refuse some with a ValueError.
        same_results: False for a pass that is meant to change results. They must still be computed.
        tolerance: The relative and absolute error allowed in floats. By default it suits the dtype.
        options: The pass's own.
    """
    record, witness = _record(compiler_pass), Witness()
    check = _Check(record, options, witness, same_results, tolerance)
    with plugins(witness.pack), sharded("uneven shards"):
        if chosen := list(_programs([*given, *programs])):
            for program in chosen:
                check.on(*program, may_refuse=False)
            return
        defaults = _programs([*samples().programs(), *witness.programs()])
        accepted = [check.on(*program, may_refuse=True) for program in defaults]
    check.law("it takes some program").require(any(accepted), "Give it programs of your own.")


def _record(compiler_pass: str | Callable[..., ir.Node]) -> CompilerPass:
    passes = registry().passes
    if isinstance(compiler_pass, str):
        return passes[compiler_pass]
    if not callable(compiler_pass):
        raise TypeError(f"Expected a pass or its name, but got {compiler_pass!r}.")
    records = (record for name in passes for _, record in passes.claims(name))
    unregistered = CompilerPass(getattr(compiler_pass, "__name__", "given"), compiler_pass)
    return next((record for record in records if record.target is compiler_pass), unregistered)


def _programs(items: Iterable[Any]) -> Iterator[_Program]:
    for item in items:
        match item:
            case Computation() | ir.Node():
                node = item.ir if isinstance(item, Computation) else item
                yield node, _made_up_cases(node)
            case (Computation() as program, argument) if _is_argument(argument):
                spec = program.type_signature.parameter
                yield program.ir, [arguments.given(argument, spec) if spec else Case(None, 1)]
            case list() | tuple():
                yield from _programs(item)
            case _:
                raise TypeError(f"Expected a computation with types, or a node, but got {item!r}.")


def _is_argument(item: object) -> bool:
    first = item[0] if isinstance(item, list | tuple) and item else item
    return not isinstance(first, Computation | ir.Node)


def _made_up_cases(node: ir.Node) -> list[Case]:
    """Returns none for a program that cannot be run, which leaves the other laws to check."""
    if node.free_variables or any(isinstance(part, ir.Data) for part in ir.walk(node)):
        return []
    parameter = _callable(node).type_signature.parameter
    try:
        return [arguments.made_up(parameter, count) for count in CLIENT_COUNTS]
    except TypeError:
        return []


def _callable(node: ir.Node) -> Computation:
    is_function = isinstance(node.type_signature, FunctionType)
    return Computation(node if is_function else ir.Lambda(None, None, node))


@attrs.frozen
class _Check:
    record: CompilerPass
    options: dict[str, Any]
    witness: Witness
    same_results: bool
    tolerance: float | None

    def law(self, text: str) -> Law:
        return Law(f"The pass {self.record.name}", text)

    def on(self, node: ir.Node, cases: list[Case], may_refuse: bool) -> bool:
        """Checks every law on one program. Returns False if the pass refused it."""
        setting = f"On {node!s:.400}"
        try:
            result, again = (self.record.load()(node, **self.options) for _ in range(2))
        except Exception as error:
            if may_refuse and isinstance(error, ValueError | NotImplementedError):
                return False
            self.law("it takes a valid program").broken(
                f"{setting} it raised {describe(error)}", error
            )
        with self.law("it returns a node of the same type, with its names bound").on_error(setting):
            self._check_as_a_deployment_would(node, result)
        self.law("it gives the same program each time").require(
            result == again, f"{setting} it gave {result!s:.400} and then {again!s:.400}."
        )
        if node.type_signature.is_assignable_from(result.type_signature):
            for case in cases:
                self._compare(f"{setting}, with {case},", node, result, case)
        return True

    def _check_as_a_deployment_would(self, node: ir.Node, result: ir.Node) -> None:
        pack = scratch_pack("pass")
        pack.compiler_pass("checked", changes_type=self.record.changes_type)(lambda _: result)
        with plugins(pack):
            run_passes(node, f"{pack.name}/checked")
        ir.check_references(result)
        if not node.free_variables:
            check_registered(result, registry())

    def _compare(self, setting: str, node: ir.Node, result: ir.Node, case: Case) -> None:
        program = _callable(node)
        before, calls_before = run(program, case), self.witness.take()
        if before.error and not isinstance(before.error, REFUSALS):
            before.error.add_note("Raised by a program before the pass was run on it.")
            raise before.error
        after, calls_after = run(_callable(result), case), self.witness.take()
        # A pass may drop an unused call that would have refused its argument.
        if before.error:
            return
        if self.same_results:
            law = self.law("it keeps a program's results, unless `same_results=False`")
            require_same(law, setting, after, before, program.type_signature.result, self.tolerance)
        elif after.error and (case.count or not isinstance(after.error, REFUSALS)):
            self.law("its program runs").broken(f"{setting} it raised {after}", after.error)
        self.law("it keeps calls that have effects, and I/O in order").require(
            calls_after == calls_before, f"{setting} it made {calls_after}, not {calls_before}."
        )

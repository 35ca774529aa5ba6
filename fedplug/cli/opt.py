"""`fedplug opt`."""

import ast
import pathlib
from typing import Annotated, Any

import typer

from fedplug.cli.caps import capped
from fedplug.cli.programs import Program, Trusted, load_program, naming
from fedplug.compiler import run_passes
from fedplug.ir.layout import indented
from fedplug.registry import registry
from fedplug.runtime import save
from fedplug.tracing import Computation
from fedplug.types import FunctionType


def opt(
    program: Program,
    passes: Annotated[
        list[str],
        typer.Option(
            "--pass", "-p", metavar="PASS", help="A pass to run, as NAME or NAME:OPTION=VALUE."
        ),
    ],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[PASS]...", help="Further passes.")
    ] = None,
    output: Annotated[
        pathlib.Path | None, typer.Option("--output", "-o", help="Save the result to this file.")
    ] = None,
    print_after_all: Annotated[
        bool, typer.Option("--print-after-all", help="Print the IR after each pass.")
    ] = False,
    trusted: Trusted = False,
) -> None:
    """Run passes on a program, in the order given, and print or save the result."""
    if more and len(passes) > 1:
        raise ValueError("Write -p once before all the passes, or before each of them.")
    chosen = list(map(_parsed, [*passes, *(more or ())]))
    node = load_program(program, trusted).ir
    for name, options in chosen:
        with naming(program), capped(program, trusted):
            before, node = node, run_passes(node, name, **options)
        if print_after_all:
            print(f"# After {name}{' (no change)' if node is before else ''}")
            print(indented(node))
    if output:
        if not isinstance(node.type_signature, FunctionType):
            raise TypeError(
                f"Only a function can be saved, but the result is {node.type_signature}."
            )
        # A large zero is held as one element, but is written out in full.
        with naming(program), capped(program, trusted):
            save(Computation(node), output)
    elif not print_after_all:
        print(indented(node))


def _parsed(text: str) -> tuple[str, dict[str, Any]]:
    name, *settings = [text] if text in registry().passes else text.split(":")
    options = {}
    for setting in settings:
        option, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(f"Write an option of a pass as {name}:OPTION=VALUE, not {text}.")
        options[option] = _value(value)
    return registry().passes[name].name, options


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text.split(",") if "," in text else text

"""`fedplug show`."""

import enum
from typing import Annotated

import typer

from fedplug.cli.programs import Program, Trusted, load_program, naming
from fedplug.ir.diagrams import mermaid
from fedplug.ir.layout import indented
from fedplug.ir.printing import printable


class Format(enum.StrEnum):
    TEXT = "text"
    MERMAID = "mermaid"


def show(
    program: Program,
    form: Annotated[
        Format, typer.Option("--format", help="The IR, or the flow between server and clients.")
    ] = Format.TEXT,
    trusted: Trusted = False,
) -> None:
    """Print a program's type and IR, or draw it."""
    computation = load_program(program, trusted)
    if form is Format.MERMAID:
        with naming(program):
            print(mermaid(computation.ir))
    else:
        print(printable(f"# {computation.type_signature}"), indented(computation.ir), sep="\n")

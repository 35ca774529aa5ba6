"""`fedplug run`."""

import json
import pathlib
import sys
from typing import Annotated, Any

from typer import Option

from fedplug import ir
from fedplug.cli.json_values import check_printable, read_argument, to_json
from fedplug.cli.programs import Profile, Program, Trusted, load_program, naming
from fedplug.extend.quiet import quiet_start, stdout_to_stderr
from fedplug.registry import registry
from fedplug.runtime import deployment
from fedplug.tracing import Computation
from fedplug.types import Type


def run(
    program: Program,
    arg: Annotated[
        str | None, Option(metavar="FILE.json", help="The argument, or - for standard input.")
    ] = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help="How the clients run.")] = None,
    profile: Profile = None,
    num_clients: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Needed if the argument has no value for each client."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Fixes the random draws.")] = None,
    trusted: Trusted = False,
) -> None:
    """Run a program, and print its result as JSON."""
    settings = deployment(profile=profile, strategy=strategy, num_clients=num_clients, seed=seed)
    with stdout_to_stderr(), settings:
        with quiet_start():
            computation = load_program(program, trusted)
            _start_backends(computation)
        arguments = _arguments(arg, computation.type_signature.parameter)
        try:
            with naming(program):
                check_printable(computation.type_signature.result)
                result = computation(*arguments)
        except ValueError as error:
            if (advice := "deployment(num_clients=...)") in str(error):
                error.args = (str(error).replace(advice, "--num-clients"),)
            raise
    with naming(program):
        print(json.dumps(to_json(result, computation.type_signature.result)))


def _start_backends(computation: Computation) -> None:
    backends = registry().backends
    for name in {n.backend for n in ir.walk(computation.ir) if isinstance(n, ir.Compiled)}:
        _ = backends[name].backend


def _arguments(path: str | None, parameter: Type | None) -> list[Any]:
    if path is None:
        if parameter is not None:
            raise ValueError(f"The program takes an argument of type {parameter}. Give --arg.")
        return []
    source = "standard input" if path == "-" else path
    try:
        content = sys.stdin.buffer.read() if path == "-" else pathlib.Path(path).read_bytes()
    except OSError as error:
        raise type(error)(
            f"Cannot read {source}: {error.strerror}. --arg names a JSON file, or is - to read "
            "standard input."
        ) from None
    return read_argument(content, parameter, source)

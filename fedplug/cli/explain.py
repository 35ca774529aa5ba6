"""`fedplug explain`."""

from typing import Annotated

import typer

from fedplug import runtime
from fedplug.cli.caps import capped
from fedplug.cli.programs import Profile, Program, Trusted, load_program, naming


def explain(
    program: Program,
    strategy: Annotated[
        str | None, typer.Option(help="The strategy, in place of the configured one.")
    ] = None,
    profile: Profile = None,
    num_clients: Annotated[
        int | None, typer.Option(help="The number of clients, which can settle a stage's mode.")
    ] = None,
    trusted: Trusted = False,
) -> None:
    """Say how a program will run: its passes, its stages, and each client's traffic."""
    computation = load_program(program, trusted)
    settings = runtime.deployment(profile=profile, strategy=strategy, num_clients=num_clients)
    with settings, naming(program), capped(program, trusted):
        print(runtime.explain(computation))

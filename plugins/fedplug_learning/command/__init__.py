"""`fedplug train`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import fedplug
from fedplug_learning.command.interruption import Interruption
from fedplug_learning.command.options import Options, parse_hidden
from fedplug_learning.command.run_folder import claim_run_folder
from fedplug_learning.command.running import run

__all__ = ["train"]

_USUAL_COHORT = 10


def train(
    data: Annotated[
        Path | None,
        Argument(
            metavar="DATA",
            help="A folder of MNIST-style IDX files. With none, the data is Synthetic(1, 1).",
        ),
    ] = None,
    clients: Annotated[int, Option(metavar="N", help="Clients that share the data.")] = 30,
    cohort: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Clients that train in each round.",
            show_default=f"{_USUAL_COHORT}, or all if there are fewer",
        ),
    ] = None,
    batch: Annotated[int, Option(metavar="N", help="Examples in a step of SGD.")] = 32,
    hidden: Annotated[
        str, Option(metavar="N,N", help="Sizes of the hidden layers, or '' for a linear model.")
    ] = "200,200",
    rate: Annotated[float, Option(metavar="X", help="The clients' learning rate.")] = 0.1,
    rounds: Annotated[int, Option(metavar="N", help="Rounds to train for.")] = 100,
    seed: Annotated[int, Option(metavar="N", help="Fixes the data, model and cohorts.")] = 0,
    strategy: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="How the clients run. `fedplug plugins` lists the choices.",
            show_default="FEDPLUG_STRATEGY, or compiled",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="The folder for metrics.csv and model.keras.",
            show_default="a new one under runs/",
        ),
    ] = None,
) -> None:
    """Train a Keras model with federated averaging."""
    options = Options(
        data=data,
        clients=clients,
        cohort=min(_USUAL_COHORT, clients) if cohort is None else cohort,
        batch=batch,
        hidden=parse_hidden(hidden),
        rate=rate,
        rounds=rounds,
        seed=seed,
    )
    interruption = Interruption()
    try:
        with (
            interruption.watching(),
            fedplug.deployment(strategy=strategy, num_clients=options.cohort),
            claim_run_folder(out) as folder,
        ):
            run(options, folder, interruption)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise Exit(128 + (interruption.received or signal.SIGINT)) from None

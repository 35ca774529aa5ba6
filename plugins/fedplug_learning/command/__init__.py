"""`fedplug train`."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import fedplug
from fedplug_learning.command import choices
from fedplug_learning.command.interruption import Interruption
from fedplug_learning.command.options import (
    USUAL_CLIENTS,
    USUAL_COHORT,
    USUAL_DELTA,
    USUAL_HIDDEN,
    USUAL_PROXIMAL,
    Options,
)
from fedplug_learning.command.run_folder import claim_run_folder
from fedplug_learning.command.running import run

__all__ = ["train"]


def _panel(title: str) -> Any:
    def option(metavar: str, text: str, default: object = True) -> Any:
        shown = default if default is True else str(default)
        # Paths are checked where they are opened: another run may make or remove one meanwhile.
        return Option(
            metavar=metavar, help=text, show_default=shown, rich_help_panel=title, readable=False
        )

    return option


_data, _model, _training, _privacy = map(_panel, ("Data", "Model", "Training", "Privacy"))
_run = _panel("Run")


def train(
    data: Annotated[
        Path | None,
        Argument(
            metavar="DATA",
            help="A CSV or Parquet file, or a folder of MNIST-style IDX files. "
            "With none, the data is Synthetic(1, 1).",
        ),
    ] = None,
    label_column: Annotated[str | None, _data("NAME", "A table's column of classes.")] = None,
    client_column: Annotated[str | None, _data("NAME", "A table's column of clients.")] = None,
    ignore_column: Annotated[
        list[str] | None, _data("NAME", "A column that is no feature. May be repeated.")
    ] = None,
    decimal: Annotated[
        str | None, _data("MARK", "A CSV file's decimal mark, '.' or ','.", "as its cells show")
    ] = None,
    clients: Annotated[
        int | None, _data("N", "Clients that share the data.", USUAL_CLIENTS)
    ] = None,
    split: Annotated[
        str | None, _data("HOW", "How they share it: even, shards:N or dirichlet:ALPHA.", "even")
    ] = None,
    hidden: Annotated[
        str | None,
        _model(
            "N,N",
            "Sizes of the hidden layers, or '' for a linear model.",
            ",".join(map(str, USUAL_HIDDEN)),
        ),
    ] = None,
    model: Annotated[Path | None, _model("FILE.keras", "A classifier to start from.")] = None,
    algorithm: Annotated[str, _training("NAME", f"{', '.join(choices.ALGORITHMS)}.")] = "fedavg",
    aggregator: Annotated[
        str, _training("NAME", f"{', '.join(choices.AGGREGATORS)}, or an intrinsic's URI.")
    ] = "mean",
    cohort: Annotated[
        int | None,
        _training(
            "N", "Clients that train in each round.", f"{USUAL_COHORT}, or all if there are fewer"
        ),
    ] = None,
    batch: Annotated[int, _training("N", "Examples in a step of SGD.")] = 32,
    rate: Annotated[float, _training("X", "The clients' learning rate.")] = 0.1,
    server_rate: Annotated[
        float | None, _training("X", "The server's learning rate.", "the algorithm's")
    ] = None,
    proximal: Annotated[float | None, _training("X", "FedProx's strength.", USUAL_PROXIMAL)] = None,
    rounds: Annotated[int, _training("N", "Rounds to train for, in all.")] = 100,
    dp_noise: Annotated[
        float | None, _privacy("X", "Turns differential privacy on, with this noise multiplier.")
    ] = None,
    dp_clip: Annotated[
        float | None, _privacy("X", "The greatest L2 norm of an update.", "adaptive")
    ] = None,
    dp_delta: Annotated[
        float | None, _privacy("X", "The delta to report an epsilon for.", USUAL_DELTA)
    ] = None,
    seed: Annotated[
        int | None, _run("N", "Fixes every random draw.", "0, but DP draws fresh entropy")
    ] = None,
    strategy: Annotated[
        str | None,
        _run(
            "NAME",
            "How the clients run. `fedplug plugins` lists the choices.",
            "FEDPLUG_STRATEGY, or compiled",
        ),
    ] = None,
    out: Annotated[
        Path | None, _run("DIR", "The folder for the results.", "a new one under runs/")
    ] = None,
    resume: Annotated[
        bool,
        Option("--resume", help="Go on with the run in --out DIR.", rich_help_panel="Run"),
    ] = False,
) -> None:
    """Train a Keras model with federated averaging."""
    options = Options(
        data=data,
        client_column=client_column,
        label_column=label_column,
        ignore_column=tuple(ignore_column or ()),
        decimal=decimal,
        given_clients=clients,
        split=None if split is None else choices.parse_split(split),
        model=model,
        given_hidden=None if hidden is None else choices.parse_hidden(hidden),
        algorithm=choices.parse_algorithm(algorithm),
        aggregator=choices.parse_aggregator(aggregator),
        given_cohort=cohort,
        batch=batch,
        rate=rate,
        given_server_rate=server_rate,
        given_proximal=proximal,
        dp_noise=dp_noise,
        dp_clip=dp_clip,
        given_dp_delta=dp_delta,
        rounds=rounds,
        given_seed=seed,
    )
    options.check_combination()
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the run to go on with.")
    interruption = Interruption()
    try:
        with (
            interruption.watching(),
            fedplug.deployment(strategy=strategy),
            claim_run_folder(out, resume) as folder,
        ):
            run(options, folder, interruption)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise Exit(128 + (interruption.received or signal.SIGINT)) from None

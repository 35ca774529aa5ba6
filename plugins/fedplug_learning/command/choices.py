"""The algorithms, aggregators and splits that the options can name."""

import re
from typing import Any, NamedTuple

from fedplug.extend import registry


class Algorithm(NamedTuple):
    """`server` names a builder in `learning.optimizers`, and `server_options` its defaults."""

    title: str
    server: str = "build_sgdm"
    server_rate: float = 1.0
    server_options: tuple[tuple[str, Any], ...] = ()


ALGORITHMS = {
    "fedavg": Algorithm("FedAvg"),
    "unweighted-fedavg": Algorithm("FedAvg"),
    "fedprox": Algorithm("FedProx"),
    "fedsgd": Algorithm("FedSGD"),
    "fedavgm": Algorithm("FedAvgM", server_rate=0.3, server_options=(("momentum", 0.9),)),
    "fedadam": Algorithm("FedAdam", "build_adam", 0.01, (("beta_2", 0.99), ("epsilon", 1e-3))),
}
AGGREGATORS = ("mean", "robust", "secure")

# For each split, what follows the colon if nothing does.
_SPLITS = {"even": 0.0, "shards": 2.0, "dirichlet": 0.5}
_SPLIT = re.compile(r"even|shards(:0*[1-9][0-9]{0,8})?|dirichlet(:[-+.0-9e]+)?")


def parse_algorithm(text: str) -> str:
    """Returns a key of `ALGORITHMS`, given it in any case and with any dashes."""
    for name in ALGORITHMS:
        if re.sub("[-_]", "", text.lower()) == name.replace("-", ""):
            return name
    raise ValueError(f"--algorithm must be one of {', '.join(ALGORITHMS)}, not {text!r}.")


def parse_aggregator(text: str) -> str:
    """Returns one of `AGGREGATORS`, or the URI of an installed intrinsic."""
    if text.lower() in AGGREGATORS:
        return text.lower()
    try:
        registry().intrinsics[text]
    except ValueError as error:
        raise ValueError(
            f"--aggregator must be {', '.join(AGGREGATORS)} or an intrinsic's URI. {error}"
        ) from None
    return text


def parse_split(text: str) -> tuple[str, float]:
    """Returns the name and the number in a text such as `dirichlet:0.3`."""
    name, colon, number = text.lower().partition(":")
    try:
        if _SPLIT.fullmatch(text.lower()) and (not colon or 0 < float(number) < float("inf")):
            return name, float(number) if colon else _SPLITS[name]
    except ValueError:
        pass
    raise ValueError(
        "--split must be even, shards:N or dirichlet:ALPHA, with a positive number as in "
        f"shards:2 or dirichlet:0.5, not {text!r}."
    )


def parse_hidden(text: str) -> tuple[int, ...]:
    """Returns the layer sizes in a text such as `200,200`. An empty text has none."""
    sizes = [size.strip() for size in text.split(",")] if text.strip() else []
    if not all(re.fullmatch("0*[1-9][0-9]*", size) for size in sizes):
        raise ValueError(
            f"--hidden must be positive layer sizes with commas between, such as 200,200, "
            f"or '' for a linear model, not {text!r}."
        )
    return tuple(map(int, sizes))

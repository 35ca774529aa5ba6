"""The training algorithms.

A model is a `FunctionalModel` or a function that makes one. An optimizer is one of ours, a Keras
optimizer, or a function that makes either. An aggregator is a factory, an intrinsic or its URI.
"""

import enum
from typing import Any

from fedplug.templates import MeasuredProcess
from fedplug_learning.algorithms.client_updates import local_training, mean_gradient
from fedplug_learning.algorithms.passes import Pass, as_model
from fedplug_learning.algorithms.templates import LearningProcess
from fedplug_learning.algorithms.training import MetricsAggregator, training_process
from fedplug_learning.optimizers import Optimizer, build_sgdm
from fedplug_learning.optimizers.keras_optimizers import as_optimizer
from fedplug_learning.ranges import checked_number


class ClientWeighting(enum.Enum):
    """How much each client counts in the mean."""

    UNIFORM = 1
    NUM_EXAMPLES = 2


def build_weighted_fed_avg(
    model_fn: Any,
    client_optimizer_fn: Any,
    server_optimizer_fn: Any = None,
    *,
    client_weighting: ClientWeighting | None = ClientWeighting.NUM_EXAMPLES,
    model_distributor: MeasuredProcess | None = None,
    model_aggregator: Any = None,
    metrics_aggregator: MetricsAggregator | None = None,
) -> LearningProcess:
    """Returns federated averaging, from McMahan et al. 2017.

    Each client makes one pass over its batches. The server's optimizer, by default SGD with a rate
    of 1, takes the negative of their mean change as its gradient.
    """
    return build_weighted_fed_prox(
        model_fn,
        0.0,
        client_optimizer_fn,
        server_optimizer_fn,
        client_weighting,
        model_distributor,
        model_aggregator,
        metrics_aggregator,
    )


def build_unweighted_fed_avg(
    model_fn: Any,
    client_optimizer_fn: Any,
    server_optimizer_fn: Any = None,
    model_distributor: MeasuredProcess | None = None,
    model_aggregator: Any = None,
    metrics_aggregator: MetricsAggregator | None = None,
) -> LearningProcess:
    """Returns federated averaging in which every client counts the same."""
    return build_weighted_fed_avg(
        model_fn,
        client_optimizer_fn,
        server_optimizer_fn,
        client_weighting=ClientWeighting.UNIFORM,
        model_distributor=model_distributor,
        model_aggregator=model_aggregator,
        metrics_aggregator=metrics_aggregator,
    )


def build_weighted_fed_prox(
    model_fn: Any,
    proximal_strength: float,
    client_optimizer_fn: Any,
    server_optimizer_fn: Any = None,
    client_weighting: ClientWeighting | None = ClientWeighting.NUM_EXAMPLES,
    model_distributor: MeasuredProcess | None = None,
    model_aggregator: Any = None,
    metrics_aggregator: MetricsAggregator | None = None,
) -> LearningProcess:
    """Returns FedProx, from Li et al. 2020.

    It is federated averaging, with `proximal_strength / 2` times the squared distance from the
    server's weights added to each client's loss.
    """
    strength = checked_number(proximal_strength, "proximal_strength", 0)
    if not isinstance(client_weighting, ClientWeighting | None):
        raise TypeError(
            f"`client_weighting` must be a `learning.ClientWeighting`, not {client_weighting!r}."
        )
    work = local_training(
        Pass(as_model(model_fn), training=True),
        as_optimizer(client_optimizer_fn, "client_optimizer_fn"),
        client_weighting is not ClientWeighting.UNIFORM,
        strength,
    )
    optimizer = _server_optimizer(server_optimizer_fn, 1.0)
    return training_process(
        work, optimizer, model_distributor, model_aggregator, metrics_aggregator
    )


def build_unweighted_fed_prox(
    model_fn: Any,
    proximal_strength: float,
    client_optimizer_fn: Any,
    server_optimizer_fn: Any = None,
    model_distributor: MeasuredProcess | None = None,
    model_aggregator: Any = None,
    metrics_aggregator: MetricsAggregator | None = None,
) -> LearningProcess:
    """Returns FedProx in which every client counts the same."""
    return build_weighted_fed_prox(
        *(model_fn, proximal_strength, client_optimizer_fn, server_optimizer_fn),
        *(ClientWeighting.UNIFORM, model_distributor, model_aggregator, metrics_aggregator),
    )


def build_fed_sgd(
    model_fn: Any,
    server_optimizer_fn: Any = None,
    model_distributor: MeasuredProcess | None = None,
    model_aggregator: Any = None,
    metrics_aggregator: MetricsAggregator | None = None,
) -> LearningProcess:
    """Returns federated SGD: one step a round, on the gradient over all the clients' examples.

    The server's optimizer is by default SGD with a rate of 0.1.
    """
    work = mean_gradient(Pass(as_model(model_fn), training=True))
    optimizer = _server_optimizer(server_optimizer_fn, 0.1)
    return training_process(
        work, optimizer, model_distributor, model_aggregator, metrics_aggregator
    )


def _server_optimizer(given: Any, default_rate: float) -> Optimizer:
    return build_sgdm(default_rate) if given is None else as_optimizer(given, "server_optimizer_fn")

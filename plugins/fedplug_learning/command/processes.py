"""Builds the learning process that a run's options name."""

from typing import Any

from fedplug_learning import aggregators, algorithms, optimizers
from fedplug_learning.aggregators import presets
from fedplug_learning.algorithms.builders import ClientWeighting
from fedplug_learning.algorithms.templates import LearningProcess
from fedplug_learning.command.choices import ALGORITHMS
from fedplug_learning.command.options import Options
from fedplug_learning.models import FunctionalModel


def learning_process(options: Options, model: FunctionalModel) -> LearningProcess:
    """Returns the algorithm, with its optimizers and its aggregator."""
    algorithm, aggregator = ALGORITHMS[options.algorithm], _aggregator(options)
    build_server = getattr(optimizers, algorithm.server)
    server = build_server(options.server_rate, **dict(algorithm.server_options))
    if options.algorithm == "fedsgd":
        return algorithms.build_fed_sgd(model, server, model_aggregator=aggregator)
    uniform = options.algorithm == "unweighted-fedavg"
    # With a strength of 0, FedProx is federated averaging.
    return algorithms.build_weighted_fed_prox(
        model,
        options.proximal,
        optimizers.build_sgdm(options.rate),
        server,
        ClientWeighting.UNIFORM if uniform else ClientWeighting.NUM_EXAMPLES,
        model_aggregator=aggregator,
    )


def _aggregator(options: Options) -> Any:
    if options.dp_noise and options.dp_clip:
        private = aggregators.DifferentiallyPrivateFactory
        return private.gaussian_fixed(options.dp_noise, options.cohort, options.dp_clip)
    if options.dp_noise:
        return presets.dp_aggregator(options.dp_noise, options.cohort)
    match options.aggregator:
        case "mean":
            return None
        case "robust":
            return presets.robust_aggregator()
        case "secure":
            return presets.secure_aggregator()
    return aggregators.as_factory(options.aggregator)

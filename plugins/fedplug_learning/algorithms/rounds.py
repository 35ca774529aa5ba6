"""What the rounds of training and of evaluation share."""

from collections.abc import Callable
from typing import Any

import fedplug as fp
from fedplug_learning.aggregators.building import nothing
from fedplug_learning.algorithms.templates import (
    LearningAlgorithmState,
    LearningProcess,
    LearningProcessOutput,
)
from fedplug_learning.models import FunctionalModel


def at_server(computation: fp.Computation) -> Any:
    """Calls a computation of no argument at the server."""
    return fp.federated_eval(computation, fp.SERVER)


def learning_process(
    model: FunctionalModel,
    distributor: fp.templates.MeasuredProcess | None,
    start: Callable[[], dict[str, Any]],
    run: Callable[[Any, Any, Any], tuple[dict[str, Any], dict[str, Any]]],
    accessors: Callable[[fp.Type], dict[str, fp.Computation]] = lambda _: {},
) -> LearningProcess:
    """Returns the process that sends the weights to the clients, and then calls `run`.

    `start` gives the first state of the parts that have one. `run` takes the state, the clients'
    weights and their data, and returns the states that changed and the measurements, by part.
    """
    if not isinstance(distributor, fp.templates.MeasuredProcess | None):
        raise TypeError(f"`model_distributor` must be a `MeasuredProcess`, not {distributor!r}.")
    fields = LearningAlgorithmState._fields
    initial_weights = fp.tensorflow.constant(model.initial_weights)

    def initialize() -> Any:
        parts = {"global_model_weights": at_server(initial_weights), **start()}
        if distributor:
            parts["distributor"] = distributor.initialize()
        states = (parts[name] if name in parts else nothing() for name in fields)
        return fp.federated_zip(LearningAlgorithmState(*states))

    def next_round(state: Any, client_data: Any) -> LearningProcessOutput:
        if distributor:
            kept, weights, sent = distributor.next(state.distributor, state.global_model_weights)
        else:
            kept, sent = state.distributor, nothing()
            weights = fp.federated_broadcast(state.global_model_weights)
        changed, measured = run(state, weights, client_data)
        changed["distributor"], measured["distributor"] = kept, sent
        metrics = {name: measured[name] if name in measured else nothing() for name in fields[1:]}
        return LearningProcessOutput(
            fp.federated_zip(replaced(state, **changed)), fp.federated_zip(metrics)
        )

    initialize_fn = fp.federated_computation(initialize)
    placed = initialize_fn.type_signature.result
    data = fp.FederatedType(fp.SequenceType(model.batch_type), fp.CLIENTS)
    return LearningProcess(
        initialize_fn,
        fp.federated_computation(next_round, placed, data),
        fp.federated_computation(lambda state: state.global_model_weights, placed.member),
        fp.federated_computation(
            lambda state, model_weights: replaced(state, global_model_weights=model_weights),
            *(placed.member, model.weights_type),
        ),
        **accessors(placed.member),
    )


def replaced(state: Any, **parts: Any) -> LearningAlgorithmState:
    """Returns a traced state with some parts changed."""
    fields = LearningAlgorithmState._fields
    return LearningAlgorithmState(*(parts[n] if n in parts else getattr(state, n) for n in fields))

"""A round of training: the clients' work, its aggregation, and a step at the server."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

import fedplug as fp
from fedplug_learning import aggregators
from fedplug_learning.aggregators.means import Steps
from fedplug_learning.algorithms.absence import ignoring_absent
from fedplug_learning.algorithms.client_updates import ClientWork, specs_of
from fedplug_learning.algorithms.rounds import at_server, learning_process, replaced
from fedplug_learning.algorithms.server_update import apply_update
from fedplug_learning.algorithms.templates import LearningProcess
from fedplug_learning.optimizers import Optimizer

MetricsAggregator = Callable[[Callable[[Any], Any], fp.Type], fp.Computation]


def training_process(
    work: ClientWork,
    optimizer: Optimizer,
    distributor: fp.templates.MeasuredProcess | None,
    aggregator: Any,
    metrics_aggregator: MetricsAggregator | None,
) -> LearningProcess:
    """Returns the process in which `optimizer` takes the aggregated update as its gradient."""
    model_pass, model = work.model_pass, work.model_pass.model
    result_type: Any = work.run.type_signature.result
    aggregation = _aggregation(aggregator, result_type)
    specs = specs_of(model.initial_weights.trainable)

    def start() -> dict[str, Any]:
        return {
            "client_work": at_server(work.hparams),
            "aggregator": aggregation.initialize(),
            "finalizer": at_server(fp.tensorflow.computation(lambda: optimizer.initialize(specs))),
        }

    # One payload does all of the server's work, since each call has a fixed cost.
    def finish_round(state: Any, weights: Any, update: Any, metrics: Any, left_out: Any) -> Any:
        train = metrics if metrics_aggregator else model_pass.finalize(metrics)
        clients = {"train": train, "non_finite_clients": tf.cast(left_out, tf.int64)}
        update = aggregation.finish(update)
        return *apply_update(model_pass, optimizer, state, weights, update), clients

    def run(state: Any, weights: Any, data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        hparams = fp.federated_broadcast(state.client_work)
        results = fp.federated_map(work.run, ((weights, hparams), data))
        output = aggregation.step(state.aggregator, results)
        if metrics_aggregator:
            metrics = metrics_aggregator(model_pass.finalize, result_type["tally"])(results.tally)
        else:
            metrics = fp.federated_sum(results.tally)
        left_out = fp.federated_sum(results.left_out)
        finalizer, moved, step, clients = fp.federated_map(
            fp.tensorflow.computation(finish_round),
            (state.finalizer, state.global_model_weights, output.result, metrics, left_out),
        )
        return (
            {"global_model_weights": moved, "aggregator": output.state, "finalizer": finalizer},
            {"client_work": clients, "aggregator": output.measurements, "finalizer": step},
        )

    return learning_process(
        model, distributor, start, run, lambda state: _hparams_accessors(optimizer, state)
    )


def _aggregation(given: Any, result_type: Any) -> Steps:
    """Returns the aggregator, with a step that takes a state and the clients' results."""
    if given is None:  # A weight of 0 is enough to leave a client out of the mean.
        mean = aggregators.MeanFactory().steps(result_type["update"], result_type["weight"])
        return mean._replace(step=lambda state, own: mean.step(state, own.update, own.weight))
    factory = aggregators.as_factory(given)
    weighted = isinstance(factory, aggregators.WeightedAggregationFactory)
    fields = ("update", "weight") if weighted else ("update",)
    process = factory.create(*(result_type[field] for field in fields))
    output: Any = process.next.type_signature.result
    result_type["update"].check_assignable_from(
        output["result"].member, "the result of `model_aggregator`"
    )

    def step(state: Any, results: Any) -> Any:
        arguments = (state, *(results[field] for field in fields))
        if factory.is_private:  # Privacy is proved for an aggregator as it stands.
            return process.next(*arguments)
        return ignoring_absent(process.next)(results.left_out, arguments)

    return Steps(process.initialize, step)


def _hparams_accessors(optimizer: Optimizer, state_type: fp.Type) -> dict[str, fp.Computation]:
    def get_hparams(state: Any) -> Any:
        server = fp.tensorflow.computation(lambda own: optimizer.get_hparams(own))
        return {"client_work": state.client_work, "finalizer": server(state.finalizer)}

    def set_hparams(state: Any, hparams: Any) -> Any:
        server = fp.tensorflow.computation(lambda own, new: optimizer.set_hparams(own, new))
        finalizer = server(state.finalizer, hparams.finalizer)
        return replaced(state, client_work=hparams.client_work, finalizer=finalizer)

    getter = fp.federated_computation(get_hparams, state_type)
    setter = fp.federated_computation(set_hparams, state_type, getter.type_signature.result)
    return {"get_hparams_fn": getter, "set_hparams_fn": setter}

"""Cases that are a round of training, each of which changes one thing in its baseline."""

import functools

import fedavg
import fedplug_robust
import keras
import numpy as np
import tensorflow as tf
from sizes import BATCH, RATE
from timing import DEEP, EVERY_SIZE, WIDE, case

import fedplug as fp

algorithms, optimizers = fp.learning.algorithms, fp.learning.optimizers


@case("round in NumPy")
def _numpy(size):
    def run():
        models = [functools.reduce(fedavg.numpy_step, data, size.weights) for data in size.lists]
        return [np.mean(weights, 0) for weights in zip(*models, strict=True)]

    return run


@case("core", "round in NumPy")
@case("core on reference", "core", strategy="reference")
@case("core on composing", "core", strategy="composing")
def _core(size):
    return functools.partial(fedavg.core_round(size), size.weights, size.lists)


@case("core in JAX", "core")
def _jax(size):
    program = fedavg.core_round(size, fp.jax, fedavg.jax_step)
    return functools.partial(program, size.weights, size.lists)


@case("core in Python", "round in NumPy")
def _python(size):
    model_type = fp.values.infer_type(size.weights)
    train = fp.python.computation(
        lambda model, data: functools.reduce(fedavg.numpy_step, data, model),
        *(model_type, fedavg.DATA_TYPE),
        result_type=model_type,
    )
    return functools.partial(fedavg.averaged(train, model_type), size.weights, size.lists)


def _datasets(size):
    return [tf.data.Dataset.from_tensor_slices(client).batch(BATCH) for client in size.examples]


@case("core with tf.data", "core")
def _core_on_datasets(size):
    return functools.partial(fedavg.core_round(size), size.weights, _datasets(size))


@case("core with dataset.reduce", "core", DEEP)
def _reduce(size):
    model_type = fp.values.infer_type(size.weights)
    train = fp.tensorflow.computation(
        lambda model, data: data.reduce(model, fedavg.tensorflow_step), model_type, fedavg.DATA_TYPE
    )
    return functools.partial(fedavg.averaged(train, model_type), size.weights, size.lists)


@case("core, saved and loaded", "core", DEEP)
def _loaded(size):
    fp.save(fedavg.core_round(size), "round.pb")
    return functools.partial(fp.load("round.pb"), size.weights, size.lists)


def _fed_avg(model, **options):
    options.setdefault("client_optimizer_fn", optimizers.build_sgdm(RATE))
    return algorithms.build_weighted_fed_avg(model, **options)


def _next(process, data):
    return functools.partial(process.next, process.initialize(), data)


@functools.cache
def plain_process(size):
    """FedAvg through `learning`, for the cases that change only what it is given."""
    return _fed_avg(fedavg.keras_model(size))


@case("learning", "core")
def _learning(size):
    return _next(plain_process(size), size.lists)


@case("learning on reference", "learning", strategy="reference")
@case("learning on ray", "learning", ("deep",), strategy="ray")
def _deployed(size):
    return _next(_fed_avg(fedavg.keras_model(size)), size.lists)


@case("learning with tf.data", "learning")
def _learning_on_datasets(size):
    return _next(plain_process(size), _datasets(size))


def _with_client_data(read, size):
    data = fp.simulation.datasets.ClientData.from_arrays(
        {str(number): client for number, client in enumerate(size.examples)}
    )
    process = plain_process(size)
    state = process.initialize()
    return lambda: process.next(state, [read(data, client) for client in data.client_ids])


for _name, _read in {
    "batches": lambda data, client: data.batches(client, BATCH),
    "references": lambda data, client: data.reference(client, BATCH),
    "datasets": lambda data, client: data.create_tf_dataset_for_client(client).batch(BATCH),
}.items():
    case(f"learning with ClientData {_name}", "learning")(
        functools.partial(_with_client_data, _read)
    )


def _variant(name, build, sizes=EVERY_SIZE):
    case(f"learning, {name}", "learning", sizes)(lambda size: _next(build(size), size.lists))


def _with_options(name, sizes=EVERY_SIZE, **options):
    _variant(name, lambda size: _fed_avg(fedavg.keras_model(size), **options), sizes)


def _with_layer(name, make):
    _variant(name, lambda size: _fed_avg(fedavg.keras_model(size, make())), WIDE)


_variant("evaluation", lambda size: algorithms.build_fed_eval(fedavg.keras_model(size)))
_variant("FedSGD", lambda size: algorithms.build_fed_sgd(fedavg.keras_model(size)), DEEP)
_variant("accuracy", lambda size: _fed_avg(fedavg.keras_model(size, metrics=["accuracy"])), WIDE)
_with_layer("dropout", lambda: keras.layers.Dropout(0.2))
_with_layer("batch norm", keras.layers.BatchNormalization)
_with_options("server Adam", DEEP, server_optimizer_fn=optimizers.build_adam(0.01))
_with_options("client momentum", DEEP, client_optimizer_fn=optimizers.build_sgdm(RATE, 0.9))
_with_options("clipping and zeroing", model_aggregator=fp.learning.robust_aggregator())
_with_options("secure sums", model_aggregator=fp.learning.secure_aggregator())
_with_options("DP", model_aggregator=fp.learning.dp_aggregator(0.1, 10))
_with_options("median", model_aggregator=fedplug_robust.federated_median)

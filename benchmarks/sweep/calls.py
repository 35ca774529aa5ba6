"""Cases that are one intrinsic, or that write and read a file."""

import functools

import fedplug_robust
import numpy as np
import tensorflow as tf
from rounds import plain_process
from timing import DEEP, WIDE, case

import fedplug as fp

_SCALARS_EACH, _KEYS_EACH, _ROWS = 100, 10, 1000


def _aggregating(intrinsic, clients):
    placed = fp.FederatedType(fp.values.infer_type(clients[0]), fp.CLIENTS)
    return functools.partial(fp.federated_computation(lambda x: intrinsic(x), placed), clients)


def _over_vectors(name, baseline, intrinsic):
    case(name, baseline)(lambda size: _aggregating(intrinsic, size.vectors))


def _integers(size):
    return [(vector * 100).astype(np.int32) for vector in size.vectors]


def _scalars(size):
    return [0.5] * (size.clients * _SCALARS_EACH)


case("mean in NumPy")(lambda size: lambda: np.mean(size.vectors, 0, np.float64))
case("median in NumPy")(lambda size: lambda: np.median(size.vectors, 0))
_over_vectors("mean", "mean in NumPy", fp.federated_mean)
_over_vectors("max", "mean", fp.federated_max)
_over_vectors("median", "median in NumPy", fedplug_robust.federated_median)
_over_vectors("trimmed mean", "median in NumPy", fedplug_robust.federated_trimmed_mean)
case("sum of integers", "mean")(lambda size: _aggregating(fp.federated_sum, _integers(size)))


@case("secure sum", "sum of integers")
def _secure_sum(size):
    return _aggregating(lambda x: fp.federated_secure_sum(x, 100), _integers(size))


case("mean of scalars in NumPy")(lambda size: functools.partial(np.mean, _scalars(size)))


@case("mean of scalars", "mean of scalars in NumPy", ("wide",))
def _scalar_mean(size):
    return _aggregating(fp.federated_mean, _scalars(size))


def _mapped_scalars(backend, size):
    square = backend.computation(lambda x: x * x, np.float32)
    return _aggregating(lambda x: fp.federated_mean(fp.federated_map(square, x)), _scalars(size))


for _name, _backend in {"TensorFlow": fp.tensorflow, "JAX": fp.jax}.items():
    case(f"map of scalars in {_name}", "mean of scalars", WIDE)(
        functools.partial(_mapped_scalars, _backend)
    )


def _table_and_keys(size):
    random = np.random.default_rng(0)
    keys = random.integers(_ROWS, size=(size.clients, _KEYS_EACH), dtype=np.int32)
    return random.random((_ROWS, 64), np.float32), list(keys)


@case("select, by broadcast and gather")
def _gather(size):
    total = fp.tensorflow.computation(lambda table, keys: tf.reduce_sum(tf.gather(table, keys), 0))
    return _selecting(
        lambda table, keys: fp.federated_map(total, (fp.federated_broadcast(table), keys)), size
    )


@case("select", "select, by broadcast and gather", WIDE)
def _select(size):
    row = fp.tensorflow.computation(lambda table, key: tf.gather(table, key))

    def totals(table, keys):
        rows = fp.federated_select(keys, fp.federated_value(_ROWS - 1, fp.SERVER), table, row)
        return fp.sequence_sum(rows)

    return _selecting(totals, size)


def _selecting(totals, size):
    table, keys = _table_and_keys(size)
    program = fp.federated_computation(
        lambda table, keys: fp.federated_sum(totals(table, keys)),
        fp.FederatedType(fp.values.infer_type(table), fp.SERVER),
        fp.FederatedType(fp.values.infer_type(keys[0]), fp.CLIENTS),
    )
    return functools.partial(program, table, keys)


@case("save and load a round", "learning", DEEP)
def _program_file(size):
    program = plain_process(size).next
    return lambda: (fp.save(program, "next.pb"), fp.load("next.pb"))


@case("weights to a file and back in NumPy")
def _numpy_file(size):
    def write_and_read():
        np.savez("weights.npz", *size.weights)
        with np.load("weights.npz") as arrays:
            return list(arrays.values())

    return write_and_read


@case("checkpoint and restore", "weights to a file and back in NumPy", DEEP)
def _checkpoint(size):
    state, checkpoints = plain_process(size).initialize(), fp.learning.checkpoints
    return lambda: (checkpoints.save("state.zip", state), checkpoints.load("state.zip", state))

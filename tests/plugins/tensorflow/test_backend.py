import collections
import concurrent.futures
import dataclasses
import gc

import attrs
import keras
import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import federated, result_type, tensorflow

Tally = collections.namedtuple("Tally", ["total", "count"])


@attrs.frozen
class Record:
    y: object
    x: object


@dataclasses.dataclass
class Row:
    y: object
    x: object


def at_clients(payload):
    spec = fp.FederatedType(payload.type_signature.parameter, fp.CLIENTS)
    return fp.federated_computation(lambda x: fp.federated_map(payload, x), spec)


def test_the_builders(strategy):
    assert fp.tensorflow.constant("a\0")() == b"a\0"
    filled = fp.tensorflow.constant(3, fp.parse_type("<a=float32[2],b=int64>"))()
    assert (filled["a"].tolist(), filled["b"], filled["b"].dtype) == ([3, 3], 3, np.int64)
    assert fp.tensorflow.identity(fp.parse_type("<a=int32*,b=string>"))([1, 2], "x") == {
        "a": [1, 2],
        "b": b"x",
    }
    subtract = fp.tensorflow.binary_operator(tf.subtract, Tally(np.int32, np.float32))
    assert subtract(Tally(5, 5), Tally(1, 2)) == Tally(4, 3)


def test_structs_arrive_in_their_containers(strategy):
    first = fp.tensorflow.computation(lambda arg: arg[0].total, [Tally(np.int32, np.int32)])
    assert first([Tally(3, 4)]) == 3


@pytest.mark.parametrize(
    "container", [Tally, Record, Row, lambda y, x: {"y": y, "x": x}, lambda *a: list(a)]
)
def test_dataset_elements_keep_their_order_and_containers(strategy, container):
    spec = fp.to_type(container(np.int32, np.float32))
    names = spec.names

    def first(*element):
        if not any(names):
            return element[0]
        return element[0]["y"] if isinstance(element[0], dict) else getattr(element[0], names[0])

    program = fp.tensorflow.computation(lambda data: (data, data.map(first)), fp.SequenceType(spec))
    same, firsts = program([container(1, 0.5), container(2, 1.5)])
    assert firsts == [1, 2]
    assert same == [container(1, 0.5), container(2, 1.5)] if any(names) else [(1, 0.5), (2, 1.5)]


def test_strings_are_gathered_and_keep_their_nuls(strategy):
    pick = tensorflow("string[?]", "int32")(lambda words, index: tf.gather(words, index))
    assert at_clients(pick)([(["a", b"b\0\0"], 1), (["c"], 0)]) == [b"b\0\0", b"c"]


def test_datasets_flow_between_payloads_and_may_be_endless(strategy):
    forever = tensorflow("int64")(
        lambda n: tf.data.Dataset.range(n).map(lambda i: {"y": i, "x": -i}).repeat()
    )
    some = fp.tensorflow.computation(lambda data: data.take(3).map(lambda e: e["y"] * 10 + e["x"]))
    program = federated("{int64}@CLIENTS")(
        lambda n: fp.federated_map(some, fp.federated_map(forever, n))
    )
    assert program([2, 5]) == [[0, 9, 0], [0, 9, 18]]


def test_elements_may_differ_in_shape_and_rank(strategy):
    sizes = fp.tensorflow.computation(
        lambda data: data.map(tf.size), fp.SequenceType((np.int32, None))
    )
    assert at_clients(sizes)([[1, [1, 2], [[1, 2], [3, 4]]], []]) == [[1, 2, 4], []]


@tensorflow("int32")
def stateful(x):
    counter = tf.Variable(x)
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    words = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1, 2], [x, x * 2]), 0)

    @tf.function
    def bump():
        for _ in tf.range(3):
            counter.assign_add(1)

    bump()
    table.insert(tf.cast([x], tf.int64), tf.constant([1], tf.int64))
    return counter, table.size(), words.lookup(tf.constant(2))


def test_state_is_fresh_for_each_client_call_and_thread(strategy):
    program = at_clients(stateful)

    def call(start):
        with fp.deployment(strategy=strategy):
            return program(list(range(start, start + 5)))

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        for start, results in enumerate(threads.map(call, range(12))):
            assert results == [(x + 3, 1, 2 * x) for x in range(start, start + 5)]


def test_a_keras_model_may_be_built_inside(strategy):
    @tensorflow("float32[?,2]")
    def predict(x):
        layer = keras.layers.Dense(1, kernel_initializer="ones")
        return tf.function(layer)(x) + layer(x)

    assert predict([[1, 2]]).tolist() == [[6]]


def test_outside_tensors_become_constants_and_outside_variables_are_refused():
    large, variable = tf.range(1000), tf.Variable(1)
    assert tensorflow("int32")(lambda x: x + tf.reduce_sum(large))(0) == 499500
    with pytest.raises(TypeError, match="made outside"):
        tensorflow("int32")(lambda x: x + variable)


def test_a_python_callback_runs_once_for_each_client_in_order(strategy):
    seen = []

    @tensorflow("int32")
    def note(x):
        tf.py_function(lambda value: seen.append(int(value)), [x], [])
        return x

    @federated("{int32}@CLIENTS")
    def program(x):
        fp.federated_map(note, x)
        return fp.federated_sum(fp.federated_map(note, x * 10))

    assert program([1, 2, 3]) == 60
    assert seen == [1, 2, 3, 10, 20, 30]


def test_sparse_and_ragged_tensors_cross_between_payloads(strategy):
    make = tensorflow("int32[2,2]")(lambda x: (tf.sparse.from_dense(x), tf.ragged.range(x[0])))
    total = fp.tensorflow.computation(lambda s, r: (tf.sparse.reduce_sum(s), r.row_lengths()))
    program = federated("int32[2,2]")(lambda x: total(make(x)))
    assert result_type(make).startswith(
        "<<indices=int64[?,2],values=int32[?],dense_shape=int64[2]>"
    )
    dense_sum, lengths = program([[2, 3], [0, 4]])
    assert (dense_sum, lengths.tolist()) == (9, [2, 3])


@pytest.mark.parametrize("clients", [3, 300])
def test_a_failure_names_the_computation_the_client_and_the_line(strategy, clients):
    @tensorflow("int32")
    def lookup(index):
        return tf.gather([10, 20], index)

    with pytest.raises(
        RuntimeError, match=rf"`lookup` .* failed at client {clients - 1}"
    ) as caught:
        at_clients(lookup)([0] * (clients - 1) + [2])
    assert isinstance(caught.value.__cause__, tf.errors.InvalidArgumentError)
    assert "is not in [0, 2)" in str(caught.value)
    line = test_a_failure_names_the_computation_the_client_and_the_line.__code__.co_firstlineno + 4
    assert f"test_backend.py:{line}" in str(caught.value)


def test_a_python_iterable_outlives_collections_and_keeps_its_errors(strategy):
    class Collecting:
        def __init__(self, *items):
            self.items = items

        def __iter__(self):
            gc.collect(0)
            return iter(self.items)

    doubled = tensorflow("int32*")(lambda data: data.map(lambda x: x * 2))
    total = tensorflow("int32*")(lambda data: data.reduce(0, tf.add))
    assert at_clients(doubled)([Collecting(1, 2), Collecting(3)]) == [[2, 4], [6]]
    for payload in (doubled, total):
        with pytest.raises(TypeError, match=r"\[1\], for client 1: expected int32"):
            at_clients(payload)([Collecting(1), Collecting(1, [2, 3])])


def test_a_queue_starts_empty_at_each_call_and_needs_no_trust(strategy, tmp_path):
    @tensorflow("int32")
    def enqueue(x):
        queue = tf.raw_ops.FIFOQueueV2(component_types=[tf.int32], shared_name="q")
        with tf.control_dependencies([tf.raw_ops.QueueEnqueueV2(handle=queue, components=[x])]):
            return tf.raw_ops.QueueSizeV2(handle=queue)

    fp.save(at_clients(enqueue), tmp_path / "queue.pb")
    assert fp.load(tmp_path / "queue.pb")([5, 6, 7]) == [1, 1, 1]


def test_an_error_names_its_own_function_and_not_an_equal_one(strategy):
    def first(index):
        return tf.gather([1], index)

    def second(index):
        return tf.gather([1], index)

    for function in (first, second):
        with pytest.raises(RuntimeError, match=function.__name__):
            at_clients(tensorflow("int32")(function))([1])


def test_a_payload_that_reads_arrays_in_place_never_changes_them():
    step = fp.tensorflow.computation(lambda x: (x + 1, x, tf.ones(4096)), (np.float32, [4096]))
    block = np.zeros(8256, np.float32)
    aligned = block[-block.ctypes.data % 64 // 4 :]
    for given in (aligned[:4096], aligned[1:4097], aligned[:8192:2]):
        results = step(given)
        assert [set(result) for result in results] == [{1}, {0}, {1}]
        for result in results:
            result += 5
        assert not block.any()


def test_a_dataset_that_fails_as_it_is_read_names_its_computation():
    @tensorflow("int64")
    def gathering(count):
        return tf.data.Dataset.range(count).map(lambda index: tf.gather([1, 2], index))

    with pytest.raises(fp.extend.PayloadError, match=r"gathering.*indices"):
        gathering(3)

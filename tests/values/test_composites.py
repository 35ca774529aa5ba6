import numpy as np
import tensorflow as tf

import fedplug as fp

SPARSE = tf.SparseTensorSpec([None, None], tf.float32)
RAGGED = tf.RaggedTensorSpec([None, None, None], tf.int32)


def test_sparse_tensors_in_and_out(strategy):
    double = fp.tensorflow.computation(lambda x: x.with_values(x.values * 2), SPARSE)
    doubled = fp.federated_computation(
        lambda xs: fp.federated_map(double, xs), fp.FederatedType(SPARSE, fp.CLIENTS)
    )
    dense = [[[0.0, 1.0]], [[2.0], [3.0]]]
    results = doubled([tf.sparse.from_dense(rows) for rows in dense])
    assert [tf.sparse.to_dense(x).numpy().tolist() for x in results] == [[[0, 2]], [[4], [6]]]


def test_ragged_tensors_in_and_out():
    value = tf.ragged.constant([[[1], []], [[2, 3]]])
    for add_one in (
        fp.tensorflow.computation(lambda x: x + 1, RAGGED),
        fp.tensorflow.computation(lambda x: x + 1),
    ):
        assert add_one(value).to_list() == [[[2], []], [[3, 4]]]


def test_datasets_of_ragged_tensors():
    rows = tf.data.Dataset.range(1, 4).map(tf.range).ragged_batch(2)
    total = fp.tensorflow.computation(
        lambda data: data.reduce(np.int64(0), lambda n, x: n + tf.reduce_sum(x)), fp.to_type(rows)
    )
    assert total(rows) == 4
    batch = fp.tensorflow.computation(
        lambda: tf.data.Dataset.range(3).map(tf.range).ragged_batch(3)
    )
    assert [x.to_list() for x in batch()] == [[[], [0], [0, 1]]]


def test_indexed_slices_stay_a_dense_tensor():
    slices = fp.tensorflow.computation(
        lambda: tf.IndexedSlices(tf.constant([5.0]), tf.constant([1]), tf.constant([2]))
    )
    assert slices().tolist() == [0, 5]

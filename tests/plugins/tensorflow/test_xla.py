"""Code that is specialised for XLA gives what TensorFlow's kernels give, at every batch size."""

import hypothesis.strategies as st
import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings

import fedplug as fp
from tests.helpers import federated, stage_modes, tensorflow

BATCH = "<x=float32[?,3,4],y=int32[?]>"
RNG = np.random.default_rng(0)


def matrix(*shape):
    return (RNG.normal(size=shape) / np.sqrt(shape[0])).astype(np.float32)


W, RECURRENT = matrix(4, 4), matrix(4, 4)


def cohort(*clients):
    rng = np.random.default_rng(1)
    return [
        [(rng.normal(size=(n, 3, 4)).astype(np.float32), rng.integers(3, size=n)) for n in sizes]
        for sizes in clients
    ]


RAGGED = cohort([5, 1], [5, 2], [5, 3], [4], [], [5, 5])


def summed_at_each_client(function):
    """Each client adds up `function(x, y)` over its batches, and keeps the totals."""
    once = tensorflow(BATCH)(lambda batch: tf.nest.flatten(function(*batch)))
    spec = once.type_signature.result
    zero = [np.zeros(leaf.shape, leaf.dtype) for leaf in spec]
    step = fp.federated_computation(lambda total, batch: total + once(batch))
    fold = fp.federated_computation(lambda batches: fp.sequence_reduce(batches, zero, step))
    return federated(f"{{{BATCH}*}}@CLIENTS")(lambda data: fp.federated_map(fold, data))


def assert_as_reference(program, data):
    """Returns the mode that ran, and why."""
    with fp.deployment(strategy="reference", seed=3):
        expected = program(data)
    with fp.deployment(jit=True, shards=1, seed=3), stage_modes() as modes:
        actual = program(data)
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(a, e, rtol=2e-4, atol=2e-5)
    with fp.deployment(jit=True, shards=1):
        [stage] = fp.explain(program, data).stages
    assert modes == [stage.mode]
    return stage.mode, stage.reason


PADDED = ("jit", "its short batches are padded")


def gradients(loss, *weights):
    weights = list(map(tf.convert_to_tensor, weights))
    with tf.GradientTape() as tape:
        tape.watch(weights)
        value = loss(*weights)
    return value, *map(tf.convert_to_tensor, tape.gradient(value, weights))


def ranked(rows):
    """A sum that shows the order of the rows."""
    weights = tf.cast(tf.range(tf.shape(rows)[0]) + 1, tf.float32)
    return tf.tensordot(weights, tf.cast(rows, tf.float32), 1)


def by_time(x):
    return tf.reshape(tf.transpose(x, (1, 0, 2)), (-1, 4))


def reductions(x, y):
    floats = (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod)
    return (
        [reduce(x, axis) for reduce in floats for axis in (0, (0, 2), None)],
        [reduce(y - 1) for reduce in (tf.reduce_sum, tf.reduce_max, tf.reduce_min)],
        [tf.cast(test(y > 0), tf.int32) for test in (tf.reduce_all, tf.reduce_any)],
        tf.nn.moments(x, [0]),
        tf.nn.l2_loss(x),
        tf.einsum("nij,nkj->ik", x, x),
        tf.math.unsorted_segment_sum(x, y, 3),
        tf.reduce_sum(tf.one_hot(tf.cast(y, tf.uint8), 300), 0),
        tf.math.count_nonzero(tf.math.in_top_k(y, tf.round(x[:, 0]), 2)),
    )


def sizes(x, y):
    n = tf.shape(x)[0]
    return (
        (n, tf.size(x), tf.shape(x), n * n, n // 2, n % 2, n - 1, tf.maximum(n, 3), 12 // n),
        tf.reduce_sum(tf.ones_like(y)),
        tf.reduce_sum(tf.fill([n, 2], 1.5)),
        tf.cast(tf.equal(n, 3), tf.int32),
        tf.cond(n > 2, lambda: tf.reduce_sum(x), lambda: tf.reduce_max(x)),
        tf.while_loop(lambda i, s: i < n, lambda i, s: (i + 1, s * 2), (0, 1)),
    )


def layouts(x, y):
    flat, labels = by_time(x), tf.tile(y[None], (3, 1))
    return (
        ranked(tf.reshape(x, (-1, 4))),
        tf.math.unsorted_segment_sum(flat, tf.reshape(labels, [-1]), 3),
        tf.matmul(flat, tf.ones(tf.shape(flat)), transpose_a=True),
        ranked(x[: tf.shape(x)[0], 1]),
        tf.reduce_sum(tf.reshape(flat * 2, (3, -1, 4)), 1),
        ranked(tf.concat([x[:, 1:], tf.pad(x, [[0, 0], [1, 0], [0, 0]])], 1)),
        ranked(tf.stack(tf.unstack(x, axis=1)[::-1], 2)),
        ranked(tf.cumsum(tf.reverse(x, [1]), 2) * tf.nn.softmax(x)),
        ranked(tf.argmax(x, 2)),
        ranked(tf.gather(W, y)),
        ranked(tf.broadcast_to(W, (tf.shape(x)[0], 4, 4))),
    )


def products(x, y):
    narrow, wide = matrix(72, 3), matrix(128, 256)
    rows = tf.reshape(x, (-1, 12))
    entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
    return (
        gradients(lambda w: tf.reduce_mean(entropy(y, tf.tile(rows, (1, 6)) @ w)), narrow),
        gradients(lambda w: tf.reduce_mean(tf.nn.relu(tf.tile(x[:, 0], (1, 32)) @ w)), wide),
        gradients(lambda w: tf.reduce_mean(tf.tanh(x @ w)), W),
        gradients(lambda w: tf.reduce_mean(tf.tanh(tf.transpose(x, (1, 0, 2)) @ w)[1:]), W),
    )


def scanned(x, y):
    def loss(w, u):
        inputs = tf.transpose(x, (1, 0, 2)) @ w
        states = tf.scan(lambda h, x: tf.tanh(x + h @ u), inputs, tf.zeros_like(x[:, 0]))
        return tf.reduce_mean(states * states)

    return gradients(loss, W, RECURRENT)


def reads_what_it_wrote(x, y):
    def step(i, items):
        return i + 1, items.write(i, items.read(i - 1) * tf.reduce_sum(x, 1))

    items = tf.TensorArray(tf.float32, 4).write(0, x[:, 0])
    return tf.reduce_sum(tf.while_loop(lambda i, _: i < 4, step, (1, items))[1].stack(), 1)


def counter_read_twice_at_each_level(x, y):
    def step(i, total):
        factor = tf.cast(i, tf.float32)
        for _ in range(30):
            factor = tf.sin(factor) + factor
        return i + 1, total * factor

    def loss(w):
        return tf.reduce_mean(tf.while_loop(lambda i, _: i < 3, step, (1, x @ w))[1])

    return gradients(loss, W)


def draws(x, y):
    seed = tf.stack([-tf.reduce_sum(y), 7])
    total = tf.Variable(1.0)
    total.assign_add(tf.reduce_sum(tf.random.uniform([5])))
    return (
        ranked(tf.nn.dropout(x, 0.4)),
        ranked(tf.random.stateless_uniform(tf.shape(x), seed)),
        tf.random.uniform([3], -5, 1000, tf.int32),
        tf.random.stateless_uniform([3], seed, -5, 1 << 20, tf.int64),
        total.read_value(),
    )


def through(*layers):
    model = keras.Sequential([keras.Input((3,), dtype="int32"), *layers])
    weights = [matrix(*v.shape) for v in model.trainable_variables]
    others = [v.numpy() for v in model.non_trainable_variables]

    def loss_and_gradients(x, y):
        def loss(*trainable):
            tokens = tf.cast(tf.argmax(x, 2), tf.int32)
            logits, _ = model.stateless_call(trainable, others, tokens, training=True)
            return keras.losses.SparseCategoricalCrossentropy(from_logits=True)(y, logits)

        return gradients(loss, *weights)

    return loss_and_gradients


def recurrent():
    return through(
        keras.layers.Embedding(4, 5, mask_zero=True),
        keras.layers.LSTM(6, return_sequences=True),
        keras.layers.GRU(4, go_backwards=True),
        keras.layers.Dense(3),
    )


def normalised():
    return through(
        keras.layers.Embedding(4, 5),
        keras.layers.LayerNormalization(),
        keras.layers.Flatten(),
        keras.layers.BatchNormalization(epsilon=0.1),
        keras.layers.Dropout(0.3, seed=1),
        keras.layers.Dense(3, "gelu"),
    )


@pytest.mark.parametrize(
    "functions",
    [(sizes, layouts, products), (reads_what_it_wrote, counter_read_twice_at_each_level, draws)],
)
def test_padding_changes_no_result(functions):
    program = summed_at_each_client(lambda x, y: [function(x, y) for function in functions])
    assert assert_as_reference(program, RAGGED) == PADDED


@pytest.mark.parametrize("model", [recurrent, normalised])
def test_keras_layers_are_compiled_once_for_all_batch_sizes(model):
    assert assert_as_reference(summed_at_each_client(model()), RAGGED) == PADDED


MIXING = {
    "last row": lambda x, y: x[-1],
    "gradient of the last row": lambda x, y: ranked(gradients(lambda x: x[-1, 0, 0], x)[1]),
    "last row, cut short": lambda x, y: ranked(tf.tile(x[:, 0], (1, 5))[-1, : tf.shape(x)[0]]),
    "reversed": lambda x, y: ranked(x[::-1]),
    "reversed by an op": lambda x, y: ranked(tf.reverse(x, [0])),
    "every other row": lambda x, y: ranked(x[::2]),
    "first rows": lambda x, y: ranked(x[:3]),
    "joined": lambda x, y: ranked(tf.concat([x, -x], 0)),
    "repeated": lambda x, y: ranked(tf.tile(x, (2, 1, 1))),
    "summed backwards": lambda x, y: ranked(tf.cumsum(x, reverse=True)),
    "softmax over rows": lambda x, y: ranked(tf.nn.softmax(x[:, 0, 0])),
    "best row": lambda x, y: tf.argmax(x[:, 0, 0]),
    "pairs of rows": lambda x, y: tf.reduce_sum(x[:, 0] @ tf.transpose(x[:, 1])),
    "scrambled": lambda x, y: tf.reduce_sum(tf.reshape(x, (4, -1)), 1),
    "order of merged rows": lambda x, y: ranked(by_time(x)),
    "two orders at once": lambda x, y: tf.transpose(by_time(x)) @ tf.reshape(x, (-1, 4)),
    "noise by time": lambda x, y: tf.reduce_sum(tf.random.uniform((3, tf.shape(x)[0])), 1),
    "a step for each row": lambda x, y: ranked(tf.map_fn(tf.reduce_sum, x)),
    "mean of integers": lambda x, y: tf.reduce_mean(y * 5),
}


@pytest.mark.parametrize("name", MIXING)
def test_code_that_could_see_the_padding_gets_none(name):
    # Batches this large have too many sizes for a branch each, so nothing else is compiled.
    mode, _ = assert_as_reference(summed_at_each_client(MIXING[name]), cohort([18, 3], [18, 1]))
    assert mode == "graph"


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, y: ranked(tf.nn.conv1d(x, W[None], 1, "SAME")), "Conv2D is kept off XLA"),
        (lambda x, y: ranked(tf.cast(tf.cast(x, tf.complex64) * 1j, tf.bool)), "complex"),
    ],
)
def test_the_reason_names_what_xla_is_not_given(function, reason):
    mode, given_reason = assert_as_reference(summed_at_each_client(function), cohort([18, 3]))
    assert mode == "graph"
    assert reason in given_reason


def test_an_axis_that_fits_only_the_largest_batch_is_still_an_error():
    program = summed_at_each_client(lambda x, y: tf.reduce_sum(x[:, 0] - tf.cast(y, tf.float32)))
    with fp.deployment(jit=True), pytest.raises(RuntimeError, match="client 1"):
        program(cohort([4, 1], [4, 3]))


def test_without_padding_a_few_sizes_get_a_branch_each():
    program = summed_at_each_client(MIXING["reversed"])
    assert assert_as_reference(program, cohort([2, 1], [2])) == ("jit", "its shapes are fixed")


def test_what_is_not_finite_spreads_as_in_tensorflow():
    def ordering(x, y):
        return [
            tf.reduce_sum(value, 0)
            for value in (
                tf.nn.relu(x),
                tf.maximum(x, 0.5),
                tf.minimum(0.5, x),
                gradients(lambda x: tf.reduce_sum(tf.square(tf.nn.relu(x))), x)[1],
            )
        ]

    data = cohort([3, 2], [3, 1], [2])
    data[0][1][0][1, 0] = np.nan, np.inf, -np.inf, 0
    data[1][0][0][0, 1, 1] = np.nan
    assert assert_as_reference(summed_at_each_client(ordering), data) == PADDED


def test_gradients_at_zero_are_those_of_tensorflow():
    def at_zero(x, y):
        zero = tf.reduce_sum(x, 0) * 0
        losses = (tf.nn.selu, *(lambda x, f=f: f(x) * zero for f in (tf.sqrt, tf.math.rsqrt)))
        return [gradients(loss, zero)[1] for loss in losses]

    assert assert_as_reference(summed_at_each_client(at_zero), cohort([3, 2])) == PADDED


def count_down(rows, check=tf.identity):
    """Never ends for an odd number."""

    def step(left):
        with tf.control_dependencies([check(left)]):
            return [tf.where(left == 1, left, left - 2)]

    return tf.while_loop(lambda left: left != 0, step, [tf.cast(rows, tf.int64)])[0]


def checked_within(x, y):
    return count_down(tf.size(y), lambda left: tf.debugging.assert_greater(left, np.int64(1)))


def checked_before(x, y):
    tf.debugging.assert_equal(tf.size(y) % 2, 0)
    return count_down(tf.size(y))


def test_a_loop_does_not_run_in_a_branch_that_is_not_taken():
    def if_even(x, y):
        return tf.cond(tf.size(y) % 2 == 0, lambda: count_down(tf.size(y)), lambda: np.int64(1))

    assert assert_as_reference(summed_at_each_client(if_even), cohort([4, 3])) == PADDED


@pytest.mark.parametrize("countdown", [checked_within, checked_before])
def test_a_failed_check_ends_a_loop_that_would_not_end(countdown):
    program = summed_at_each_client(countdown)
    assert assert_as_reference(program, cohort([4, 2])) == PADDED
    with fp.deployment(jit=True), pytest.raises(RuntimeError, match="client 1"):
        program(cohort([4, 2], [4, 3]))


TRAINING = summed_at_each_client(lambda x, y: (reductions(x, y), scanned(x, y)))


@settings(max_examples=10)
@example([[6, 2], [6, 3], [4], [], [6, 5]])
@given(st.lists(st.lists(st.integers(1, 6), max_size=3), max_size=4))
def test_any_cohort_agrees_with_the_reference(clients):
    assert assert_as_reference(TRAINING, cohort([6, 1], *clients)) == PADDED

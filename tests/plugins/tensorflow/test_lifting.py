"""The pass `lift-folds`, on TensorFlow payloads."""

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import federated, stage_modes, tensorflow

# Its fields are not in the order that a dataset holds them in.
BATCH = "<x=float32[?,2],i=int32[?]>"
WEIGHTS = np.array([1, -2], np.float32)
DATA = [
    [([[1, 2], [3, 4]], [0, 1]), ([[5, 6]], [1])],
    [],
    [([[-1, 0]], [0]), ([[2, 2]], [0]), ([[0, 7], [1, 1]], [1, 0])],
]


def at_clients(function):
    work = tensorflow("float32[2]", f"{BATCH}*")(function)

    @federated("float32[2]@SERVER", f"{{{BATCH}*}}@CLIENTS")
    def program(w, data):
        return fp.federated_map(work, (fp.federated_broadcast(w), data))

    return program


def is_lifted(program):
    lifted = fp.run_passes(program, "lower-intrinsics", "fuse-client-stages", "lift-folds")
    return "sequence_reduce" in str(lifted.ir)


def modes_if_it_agrees(program, **options):
    with fp.deployment(strategy="reference", seed=3):
        expected = program(WEIGHTS, DATA)
    with fp.deployment(strategy="compiled", seed=3, **options), stage_modes() as modes:
        actual = program(WEIGHTS, DATA)
    np.testing.assert_allclose(tf.nest.flatten(actual), tf.nest.flatten(expected), rtol=1e-5)
    return modes


def moved(w, batch):
    return 0.5 * w + tf.reduce_sum(batch["x"], 0)


def reduced(w, data):
    scale = tf.exp(w)
    return data.reduce(w, lambda total, batch: moved(total, batch) * scale) - scale


def mapped(w, data):
    scaled = data.map(lambda batch: {"x": batch["x"] * w}, num_parallel_calls=2).prefetch(1)
    return scaled.reduce(w, moved)


def looped(start):
    def function(w, data):
        model, rate = tf.Variable(w), tf.Variable(w * w)

        @tf.function
        def train():
            model.assign_sub([1.0, 1.0])
            total = w
            for batch in start(data):
                model.assign_add(rate * moved(model, batch))
                total += model * tf.cast(tf.reduce_sum(batch["i"]), tf.float32)
            return total + model

        return train()

    return function


def branching(w, data):
    model = tf.Variable(w)

    @tf.function
    def train():
        for batch in data:
            if batch["i"][0] > 0:
                model.assign(moved(model, batch))
            for _ in tf.range(2):
                model.assign_add(model[::-1])
            model.scatter_add(tf.IndexedSlices(batch["x"][:, 0], batch["i"]))
            model.assign_sub(tf.gather(model, [1, 1]) / 2)
        return model.read_value()

    return train()


def drawing(w, data):
    start = tf.random.normal([2])
    end = data.reduce(start, lambda total, batch: moved(total, batch) + tf.random.uniform([2]))
    return end - start * tf.random.normal([2])


@pytest.mark.parametrize("function", [reduced, mapped, looped(lambda data: data), looped(iter)])
def test_a_fold_in_a_payload_runs_under_xla(function):
    assert modes_if_it_agrees(at_clients(function), jit=True) == ["jit"]


@pytest.mark.parametrize("function", [branching, drawing])
def test_variables_and_draws_are_carried_through_a_fold(function):
    program = at_clients(function)
    assert is_lifted(program)
    assert modes_if_it_agrees(program, jit=False) == ["graph"]


def test_the_state_of_a_fold_may_grow():
    def growing(w, data):
        rows = data.reduce(tf.zeros([0, 2]), lambda rows, batch: tf.concat([rows, batch["x"]], 0))
        return tf.reduce_sum(rows, 0) * w

    program = at_clients(growing)
    assert is_lifted(program)
    assert modes_if_it_agrees(program) == ["graph"]


def test_a_fold_reads_text_that_was_put_together_before_it():
    def joining(w, data):
        words = tf.stack([tf.constant("ab"), tf.constant("c")])
        text = data.reduce("", lambda text, _: text + words[0])
        return tf.strings.length(text)

    program = at_clients(joining)
    assert is_lifted(program)
    assert program(WEIGHTS, DATA) == [4, 0, 6]


def test_each_of_two_sequences_is_folded():
    @tensorflow("float32[2]", f"{BATCH}*", f"{BATCH}*")
    def work(w, first, second):
        trained = first.reduce(w, moved)
        return second.reduce(w, lambda total, batch: moved(total, batch) * trained) + trained

    @federated("float32[2]@SERVER", f"{{{BATCH}*}}@CLIENTS")
    def program(w, data):
        return fp.federated_map(work, (fp.federated_broadcast(w), data, data))

    assert is_lifted(program)
    assert modes_if_it_agrees(program) == ["graph"]


def stopping(start):
    @tf.function
    def function(w, data):
        for batch in start(data):
            w = moved(w, batch)
            if w[0] > 0:
                break
        return w

    return lambda w, data: function(w, data)


def calling(w, batch):
    return tf.function(moved)(w, batch) + tf.random.normal([2])


def in_pairs(w, data):
    @tf.function
    def function(w):
        batches = iter(data)
        for batch in batches:
            batches.get_next_as_optional()
            w = moved(w, batch)
        return w

    return function(w)


@pytest.mark.parametrize(
    "function",
    [
        stopping(lambda data: data),
        stopping(iter),
        in_pairs,
        lambda w, data: data.take(1).reduce(w, moved),
        lambda w, data: (
            tf.data.Dataset.range(3).map(tf.size).reduce(w, lambda w, n: tf.roll(w, n, 0))
        ),
        lambda w, data: data.reduce(data.reduce(w, moved), moved),
        lambda w, data: tf.cond(w[0] > 0, lambda: data.reduce(w, moved), lambda: w),
        lambda w, data: data.enumerate().reduce(w, lambda w, pair: moved(w, pair[1])),
        lambda w, data: data.shuffle(3).reduce(w, tf.function(calling)),
    ],
)
def test_any_other_use_of_a_dataset_is_left_alone(function):
    program = at_clients(function)
    assert not is_lifted(program)
    assert modes_if_it_agrees(program) == ["graph"]


def test_a_fold_whose_result_is_unused_keeps_its_checks():
    def step(total, batch):
        tf.debugging.assert_less(batch["i"], 1, "too large")
        return moved(total, batch)

    def checking(w, data):
        data.reduce(w, step)
        return w

    with fp.deployment(jit=True), pytest.raises(RuntimeError, match=r"client 0.*too large"):
        at_clients(checking)(WEIGHTS, DATA)


def test_an_error_keeps_its_client_and_its_line():
    def checked(w, data):
        total = data.reduce(w, moved)
        tf.debugging.Assert(total[0] > 1, ["too small"])
        return total

    def indexing(w, data):
        return data.reduce(w, lambda w, batch: w + tf.gather(w, batch["i"][0] * 2))

    for function, message in ((checked, "client 1.*too small"), (indexing, "client 0.*indices")):
        program = at_clients(function)
        assert is_lifted(program)
        with pytest.raises(RuntimeError, match=f"{function.__name__}.*{message}") as raised:
            program(WEIGHTS, DATA)
        line = function.__code__.co_firstlineno + (2 if function is checked else 1)
        assert f"{__file__}:{line}" in str(raised.value)

"""Clients' `tf.data` datasets, as `compiled` reads them."""

import collections

import hypothesis.strategies as st
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings

import fedplug as fp
from tests.helpers import federated, stage_modes, tensorflow

BATCH = "<y=int32[?],x=int32[?]>"
ROW = collections.namedtuple("Row", "y x")


@tensorflow("int32", BATCH)
def mix(total, batch):
    """Its result depends on the order of the rows, and on where each batch ends."""
    rows = (batch.y + 3 * batch.x) * tf.range(1, tf.size(batch.x) + 1)
    return (total * 7 + tf.reduce_sum(rows) + 1) % 100_003


@federated(f"{{{BATCH}*}}@CLIENTS")
def digest(data):
    return fp.sequence_reduce(data, 0, mix)


def rows(count):
    values = np.arange(count, dtype=np.int32)
    return tf.data.Dataset.from_tensor_slices({"x": values, "y": 10 * values + 5})


def listed(dataset):
    return list(dataset.as_numpy_iterator())


STEPS = st.lists(
    st.one_of(
        st.tuples(st.sampled_from(["take", "skip"]), st.integers(-1, 6)),
        st.tuples(st.sampled_from(["repeat", "prefetch"]), st.integers(0, 3)),
    ),
    max_size=2,
)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 7), STEPS, st.integers(1, 4), st.booleans(), STEPS), max_size=2
    )
)
def test_a_dataset_gives_what_its_own_iterator_does(recipes):
    datasets = []
    for count, before, size, drop, after in recipes:
        dataset = rows(count)
        for method, *arguments in [*before, ("batch", size, drop), *after]:
            dataset = getattr(dataset, method)(*arguments)
        datasets.append(dataset)
    assert digest(datasets) == digest(list(map(listed, datasets)))


def test_sliced_and_computed_datasets_keep_their_clients():
    computed = rows(5).batch(2).map(lambda batch: {"x": batch["y"], "y": batch["x"]})
    pair = collections.namedtuple("Pair", "x y")
    named = tf.data.Dataset.from_tensor_slices(pair([1, 2], [3, 4])).batch(1)
    single = tf.data.Dataset.from_tensors({"x": [7, 8, 9], "y": [1, 0, 2]})
    joined = single.concatenate(rows(3).batch(2)).repeat(2)
    datasets = [computed, joined, named, computed.skip(9), single.concatenate(computed), single]
    with stage_modes() as modes:
        assert digest(datasets) == digest(list(map(listed, datasets)))
    assert modes == ["graph", "graph"]


def test_a_payload_that_reads_a_part_is_fused_only_if_the_datasets_are_known_to_end():
    @tensorflow(f"{BATCH}*")
    def first(data):
        return data.take(1).reduce(0, lambda _, batch: tf.reduce_sum(batch["y"]))

    program = federated(f"{{{BATCH}*}}@CLIENTS")(lambda data: fp.federated_map(first, data))
    with stage_modes() as modes:
        for count in (2, 2**40, -1):
            assert program([rows(3).repeat(count).batch(2)]) == [20]
    assert modes == ["graph", "interpreted", "interpreted"]


def test_a_dataset_that_changes_is_read_at_each_call():
    shift = tf.Variable(0)
    dataset = rows(1).batch(1).map(lambda batch: {**batch, "y": batch["y"] + shift})
    assert digest([dataset]) == [6]
    shift.assign(10)
    assert digest([dataset]) == [16]


def test_a_dataset_of_the_wrong_type_names_its_client():
    wrong = tf.data.Dataset.from_tensor_slices({"x": [0.5], "y": [1]}).batch(1)
    with pytest.raises(TypeError, match="client 1"):
        digest([rows(2).batch(1), wrong])


def test_a_dataset_that_fails_only_once_is_not_taken_for_empty():
    def failing():
        yield from listed(rows(2).batch(1))
        raise OSError("the disk is gone")

    batches, spec = failing(), rows(2).batch(1).element_spec
    with pytest.raises(tf.errors.OpError, match="the disk is gone"):
        digest([tf.data.Dataset.from_generator(lambda: batches, output_signature=spec)])


@pytest.mark.parametrize(
    "shift",
    [
        lambda client: lambda: 1,
        lambda client: lambda: client,
        lambda client: tf.Variable(client).read_value,
        lambda client: lambda: tf.random.uniform([], 0, 99, tf.int32, seed=1),
    ],
)
def test_only_steps_that_are_the_same_for_all_clients_are_shared(shift):
    def dataset(client):
        offset = shift(client)
        shifted = tf.autograph.experimental.do_not_convert(
            lambda row: ROW(y=row["y"] + offset(), x=row["x"])
        )
        return rows(3 + client).shuffle(9, seed=client).map(shifted).batch(2, True).prefetch(1)

    expected = [listed(dataset(client)) for client in range(3)]
    assert digest(list(map(dataset, range(3)))) == digest(expected)


def doubled_if_odd(row):
    return tf.cond(row["x"] % 2 > 0, lambda: {**row, "y": row["y"] * 2}, lambda: row)


def is_kept(row):
    return row["x"] != 1


def as_runs(row):
    return {name: tf.fill([row["x"]], value) for name, value in row.items()}


def flattened(batch):
    return {name: tf.reshape(value, [-1]) for name, value in batch.items()}


@pytest.mark.parametrize(
    "pipeline",
    [
        lambda data: data.map(doubled_if_odd).shuffle(3, seed=1).batch(2).repeat(2),
        lambda data: data.filter(is_kept).prefetch(1).shuffle(9, 2, False).skip(1).batch(2, True),
        lambda data: data.map(as_runs, 2).padded_batch(2, padding_values=7).map(flattened).take(2),
    ],
)
def test_steps_after_a_function_give_the_same_at_each_call(pipeline):
    own, given = ([pipeline(rows(count)) for count in (6, 0, 3)] for _ in range(2))
    for _ in range(2):
        assert digest(given) == digest(list(map(listed, own)))

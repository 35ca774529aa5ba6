import contextlib
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import fedplug as fp

datasets = fp.simulation.datasets
ClientData = datasets.ClientData

X, Y = np.arange(2000, dtype=np.float32).reshape(1000, 2), np.arange(1000, dtype=np.int32) % 10
SPLITS = {
    "even": lambda n, seed: datasets.split_evenly((X, Y), n, seed=seed),
    "shards": lambda n, seed: datasets.split_by_label_shards((X, Y), Y, n, seed=seed),
    "dirichlet": lambda n, seed: datasets.split_dirichlet((X, Y), Y, n, 0.01, seed=seed),
}


def labels(data) -> list[list[int]]:
    return [data.arrays(client)[1].tolist() for client in data.client_ids]


def values(dataset) -> list[int]:
    return [int(element["n"]) for element in dataset]


@pytest.fixture
def small():
    empty = np.zeros(0, np.int32)
    return ClientData.from_arrays({"007": {"n": [1, 2, 3]}, "7": {"n": [4]}, "e": {"n": empty}})


@pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)
def test_a_split_gives_each_example_to_one_client_and_each_client_some(split) -> None:
    data = split(50, 1)
    x, y = map(np.concatenate, zip(*map(data.arrays, data.client_ids), strict=True))
    assert sorted(x[:, 0]) == X[:, 0].tolist()
    np.testing.assert_array_equal(y, x[:, 0] / 2 % 10)
    assert len(labels(data)) == 50
    assert all(labels(data))
    assert labels(data) == labels(split(50, 1)) != labels(split(50, 2))
    with pytest.raises(ValueError, match="1,000 training examples cannot be shared"):
        split(1001, 0)


def test_how_uneven_the_splits_are() -> None:
    def kinds(data) -> list[int]:
        return [len(set(own)) for own in labels(data)]

    assert set(map(len, labels(SPLITS["even"](7, 0)))) == {142, 143}
    assert max(kinds(SPLITS["shards"](10, 0))) == 2
    assert np.mean(kinds(SPLITS["dirichlet"](10, 0))) < 3
    assert set(kinds(datasets.split_dirichlet((X, Y), Y, 5, 1000, seed=0))) == {10}


def test_batches_are_views_and_a_reference_carries_one_client() -> None:
    data = ClientData.from_arrays({"a": (X[:5], Y[:5]), "b": (X[5:], Y[5:])})
    batches = data.batches("a", 2)
    assert [y.tolist() for _, y in batches] == [[0, 1], [2, 3], [4]]
    assert all(np.shares_memory(x, X) for x, _ in batches)
    sent = pickle.dumps(data.reference("a", 2))
    assert len(sent) < X.nbytes / 4
    np.testing.assert_equal(pickle.loads(sent).loader("a"), batches)


def test_every_form_feeds_a_computation(small) -> None:
    import tensorflow as tf

    batch = fp.to_type({"n": fp.TensorType(np.int32, [None])})
    add = fp.tensorflow.computation(lambda s, b: s + tf.reduce_sum(b["n"]), np.int32, batch)
    total = fp.federated_computation(
        lambda d: fp.sequence_reduce(d, 0, add), fp.SequenceType(batch)
    )
    totals = fp.federated_computation(
        lambda d: fp.federated_map(total, d), fp.FederatedType(fp.SequenceType(batch), fp.CLIENTS)
    )
    batched = small.preprocess(lambda dataset: dataset.batch(2))
    for form in (batched.create_tf_dataset_for_client, batched.batches, batched.reference):
        assert totals(list(map(form, small.client_ids))) == [6, 4, 0]
    for form in (small.batches, small.reference):
        assert totals([form(client, 2) for client in small.client_ids]) == [6, 4, 0]
    assert totals([small.map(lambda a: {"n": -a["n"]}).reference("7", 1)]) == [-4]


def test_the_methods_that_tff_has(small) -> None:
    import tensorflow as tf

    assert small.element_type_structure == {"n": tf.TensorSpec((), tf.int32)}
    assert values(small.dataset_computation("007")) == [1, 2, 3]
    assert sorted(values(small.create_tf_dataset_from_all_clients(seed=0))) == [1, 2, 3, 4]
    assert sorted(map(values, small.datasets())) == [[], [1, 2, 3], [4]]
    train, test = ClientData.train_test_client_split(small, 2, seed=0)
    assert (train.client_ids, test.client_ids) == (["e"], ["007", "7"])
    made = ClientData.from_clients_and_tf_fn(
        ["0", "3"], lambda name: tf.data.Dataset.range(tf.strings.to_number(name, tf.int64))
    )
    assert [made.arrays(name).tolist() for name in made.client_ids] == [[], [0, 1, 2]]


def test_mistakes_are_named(small) -> None:
    with pytest.raises(ValueError, match="7 is not among the `client_ids`"):
        small.batches(7, 1)
    with pytest.raises(ValueError, match=r"client 'a'.*one row for each example"):
        ClientData.from_arrays({"a": (X, Y[:3])})
    with pytest.raises(TypeError, match=r"client 'b' is float32\[1\]"):
        ClientData.from_arrays({"a": X, "b": X[:, :1]})


def test_tff_s_sqlite_files_are_read() -> None:
    import tensorflow as tf

    rows = [("train", "o'k", 1), ("train", "b", 2), ("train", "o'k", 3), ("test", "o'k", 4)]
    with contextlib.closing(sqlite3.connect("a?.sqlite")) as file, file:
        file.execute("CREATE TABLE examples (split_name, client_id, serialized_example_proto)")
        file.execute("CREATE TABLE client_metadata (client_id, split_name, num_examples)")
        for split, client, n in rows:
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(n)
            row = split, client, example.SerializeToString()
            file.execute("INSERT INTO examples VALUES (?, ?, ?)", row)
            file.execute("INSERT INTO client_metadata VALUES (?, ?, 1)", (client, split))
    spec = {"n": tf.TensorSpec((), tf.int32)}
    data = ClientData.from_sqlite("a?.sqlite", spec, "train")
    assert data.client_ids == ["b", "o'k"]
    assert values(data.create_tf_dataset_for_client("o'k")) == [1, 3]
    assert values(data.serializable_dataset_fn("o'k")) == [1, 3]
    [batch] = pickle.loads(pickle.dumps(data.reference("o'k", 5))).loader("o'k")
    assert (batch["n"].tolist(), batch["n"].dtype) == ([1, 3], np.int32)
    assert len(datasets.SqlClientData("a?.sqlite").arrays("o'k")) == 3
    with pytest.raises(ValueError, match=r"splits are \['test', 'train'\]"):
        ClientData.from_sqlite("a?.sqlite", spec, "other")
    Path("text").write_text("no database" * 20)
    with pytest.raises(ValueError, match="not a database"):
        ClientData.from_sqlite("text")


def test_a_cohort_depends_on_the_seed_and_the_round_alone() -> None:
    build = fp.simulation.build_uniform_sampling_fn
    sample = build(range(100), random_seed=1)
    assert sample(2, 20) != sample(3, 20) == build(range(100), random_seed=1)(3, 20)
    assert sorted(sample(0, 100)) == list(range(100))
    assert build(range(100))(3, 20) != build(range(100))(3, 20)
    with pytest.raises(ValueError, match="101 from 100"):
        sample(0, 101)


def test_in_poisson_sampling_clients_join_independently() -> None:
    sample = fp.simulation.build_poisson_sampling_fn(range(4), 0.25, random_seed=0)
    joined = np.array([np.bincount(sample(number), minlength=4) for number in range(3000)])
    np.testing.assert_allclose(joined.mean(0), 0.25, atol=0.03)
    np.testing.assert_allclose(np.corrcoef(joined.T), np.eye(4), atol=0.06)


def test_one_id_is_not_taken_for_its_letters():
    data = fp.simulation.datasets.split_evenly(np.arange(20), 20)
    assert data.select("12").client_ids == ["12"]

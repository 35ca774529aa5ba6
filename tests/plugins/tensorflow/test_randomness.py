import collections

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp

CLIENTS = 4
EIGHT = fp.FederatedType(fp.SequenceType(np.float32), fp.CLIENTS)
DEPLOYMENTS = [{"strategy": "reference"}, {"strategy": "compiled"}, {"shards": 3}]


@tf.function
def nested_normal():
    return tf.random.normal([])


@tf.function
def in_a_loop():
    draws = tf.TensorArray(tf.float32, 3)
    for i in tf.range(3):
        draws = draws.write(i, tf.random.normal([]) if i > 0 else tf.random.uniform([]))
    return draws.stack()


def drained(dataset, count):
    return dataset.batch(count).take(1).get_single_element()


def noisy_range():
    return tf.data.Dataset.range(2).map(lambda _: tf.random.normal([]))


def packed(digits):
    return tf.reduce_sum(tf.cast(digits, tf.int64) * 1000 ** np.arange(4))


def candidates(sampler, unique=True, count=4, classes=1000, **options):
    return sampler(np.array([[0], [3]]), 1, count, unique, classes, **options)


@tf.function
def from_a_queue():
    queue = tf.queue.RandomShuffleQueue(1000, 0, tf.int32, shapes=[()])
    queue.enqueue_many(tf.range(1000))
    return packed(queue.dequeue_many(4))


# Each gives numbers that are all different, barring a chance in a million.
DRAWS = {
    "normal with a seed": lambda: tf.random.normal([2], seed=1),
    "uniform": lambda: tf.random.uniform([2], dtype=tf.float64),
    "integers": lambda: tf.random.uniform([2], 0, 2**60, tf.int64),
    "truncated": lambda: tf.random.truncated_normal([2]),
    "gamma": lambda: tf.random.gamma([2], [1.0, 2.0]),
    "poisson": lambda: tf.random.poisson([1], np.float64(1e14), tf.int64),
    "categorical": lambda: tf.reduce_sum(
        tf.random.categorical(tf.zeros([1, 1000]), 4) * 1000 ** np.arange(4)
    ),
    "shuffle": lambda: tf.reduce_sum(tf.random.shuffle(np.arange(1000))[:4] * 1000 ** np.arange(4)),
    "generator": lambda: tf.random.Generator.from_non_deterministic_state().normal([2]),
    "one function twice": lambda: tf.stack([nested_normal(), nested_normal()]),
    "loop and branch": in_a_loop,
    "repeated map": lambda: drained(noisy_range().repeat(2), 4),
    "parallel map": lambda: drained(
        tf.data.Dataset.range(6).map(lambda _: tf.random.normal([]), num_parallel_calls=4), 6
    ),
    "parallel interleave": lambda: drained(
        tf.data.Dataset.range(3).interleave(lambda _: noisy_range(), 3, num_parallel_calls=2), 6
    ),
    "under XLA": lambda: tf.function(lambda: tf.random.normal([2]), jit_compile=True)(),
    "reduce": lambda: tf.data.Dataset.range(2).reduce(
        tf.zeros([2]), lambda last, _: tf.stack([last[1], tf.random.normal([])])
    ),
    "shuffled dataset": lambda: tf.reduce_sum(
        drained(tf.data.Dataset.range(1000).shuffle(1000), 4) * 1000 ** np.arange(4)
    ),
    "candidates": tf.function(lambda: packed(candidates(tf.random.uniform_candidate_sampler)[0])),
    "fractional pooling": lambda: tf.reduce_sum(
        tf.nn.fractional_max_pool(np.sqrt(np.arange(90.0)).reshape(1, 90, 1, 1), [1, 1.5, 1, 1])[0]
    ),
    "bounding box": lambda: packed(
        tf.concat(tf.image.sample_distorted_bounding_box([999, 999, 1], [[[0, 0, 1, 1]]])[:2], 0)[
            :4
        ]
    ),
    "queue": from_a_queue,
    "learned": lambda: packed(candidates(tf.random.learned_unigram_candidate_sampler)[0]),
    "random dataset": lambda: drained(tf.data.Dataset.random(), 2),
}


def at_clients(draw):
    payload = fp.tensorflow.computation(draw)
    return fp.federated_computation(lambda: fp.federated_eval(payload, fp.CLIENTS))


def two_calls(computation, *args, **settings):
    with fp.deployment(num_clients=CLIENTS, **settings):
        return np.array([computation(*args), computation(*args)])


@pytest.mark.parametrize("kind", DRAWS)
def test_seeded_draws_are_distinct_and_the_same_under_every_strategy(kind):
    computation = at_clients(DRAWS[kind])
    first, *others = [two_calls(computation, seed=7, **settings) for settings in DEPLOYMENTS]
    assert len(np.unique(first)) == first.size
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert not np.isin(two_calls(computation, seed=8, strategy="reference"), first).any()


def test_without_a_seed_nothing_repeats(strategy):
    computation = at_clients(DRAWS["normal with a seed"])
    draws = np.array([two_calls(computation), two_calls(computation)])
    assert len(np.unique(draws)) == draws.size


def test_a_clients_draws_do_not_depend_on_the_cohorts_size(strategy):
    computation = at_clients(DRAWS["uniform"])
    with fp.deployment(seed=0, num_clients=2):
        few = computation()
    with fp.deployment(seed=0, num_clients=5):
        np.testing.assert_array_equal(computation()[:2], few)


def test_calls_are_numbered_through_inner_deployments(strategy):
    draw = fp.tensorflow.computation(DRAWS["uniform"])
    with fp.deployment(seed=3):
        plain = [draw(), draw()]
    with fp.deployment(seed=3):
        nested = []
        for _ in range(2):
            with fp.deployment(num_clients=1):
                nested.append(draw())
    np.testing.assert_array_equal(nested, plain)


def test_every_use_and_every_iteration_draws_afresh_whatever_is_dropped_or_fused():
    noise = fp.tensorflow.computation(lambda x: x + tf.random.normal([]), np.float32)
    shift = fp.tensorflow.computation(
        lambda last, x: tf.stack([last[1], x + tf.random.normal([])]),
        fp.TensorType(np.float32, [2]),
        np.float32,
    )

    @fp.federated_computation(EIGHT)
    def program(data):
        zeros = fp.federated_value(0.0, fp.CLIENTS)
        fp.federated_map(noise, zeros)
        first, second = fp.federated_map(noise, zeros), fp.federated_map(noise, zeros)
        later = fp.federated_map(noise, fp.federated_broadcast(fp.federated_sum(first) * 0.0))
        steps = fp.sequence_reduce(data, np.zeros(2, np.float32), shift)
        return first, second, later, steps, noise(0.0), noise(0.0)

    results = []
    for settings in DEPLOYMENTS:
        with fp.deployment(seed=1, **settings):
            parts = program([[0.0] * length for length in (2, 3, 4, 2)])
        results.append(np.concatenate([np.ravel(part) for part in parts]))
    assert len(np.unique(results[0])) == len(results[0]) == 22
    np.testing.assert_array_equal(results[1], results[0])
    np.testing.assert_array_equal(results[2], results[0])


def test_draws_have_their_distribution(strategy):
    with fp.deployment(seed=0, num_clients=1000):
        draws = at_clients(lambda: tf.random.normal([], 3.0, 2.0))()
    assert np.mean(draws) == pytest.approx(3, abs=0.25)
    assert np.std(draws) == pytest.approx(2, abs=0.2)
    assert abs(np.corrcoef(draws[:-1], draws[1:])[0, 1]) < 0.12


def test_two_shuffles_with_one_seed_stay_aligned():
    @fp.tensorflow.computation
    def shuffled():
        tensors = [tf.random.shuffle(tf.range(50), seed=5) for _ in range(2)]
        datasets = [drained(tf.data.Dataset.range(50).shuffle(50, seed=5), 50) for _ in range(2)]
        return tensors, datasets

    for first, second in shuffled():
        assert first.tolist() == second.tolist() != sorted(first)


def test_a_global_seed_does_not_make_repeated_calls_alike():
    tf.random.set_seed(0)
    try:
        inner = fp.tensorflow.computation(lambda: tf.random.normal([]))
        function = tf.function(lambda: tf.random.normal([]))
        outer = fp.tensorflow.computation(lambda: [inner(), inner(), function(), function()])
    finally:
        tf.random.set_seed(None)
    assert max(collections.Counter(outer()).values()) == 1


def test_a_random_dataset_is_a_value_that_reads_the_same_each_time():
    make = fp.tensorflow.computation(lambda: noisy_range().repeat(3).shuffle(6))
    again = fp.tensorflow.computation(lambda data: data.map(tf.identity))
    read = fp.tensorflow.computation(lambda data: drained(data, 6))

    @fp.federated_computation
    def program():
        data = again(make())
        return read(data), data, fp.federated_map(read, fp.federated_value(data, fp.CLIENTS))

    results = []
    for settings in DEPLOYMENTS:
        with fp.deployment(seed=1, num_clients=CLIENTS, **settings):
            once, listed, everywhere = program()
        results += [once, listed, *everywhere]
    assert len(np.unique(results[0])) == 6
    np.testing.assert_array_equal(results, [results[0]] * len(results))


def test_tensorflows_global_seed_changes_no_draw():
    def draw():
        with fp.deployment(seed=0):
            return fp.tensorflow.computation(lambda: (tf.random.normal([]), in_a_loop()[1]))()

    plain = draw()
    tf.random.set_seed(1)
    try:
        assert draw() == plain
    finally:
        tf.random.set_seed(None)


SAMPLERS = {
    "uniform": (tf.random.uniform_candidate_sampler, {}),
    "log-uniform": (tf.random.log_uniform_candidate_sampler, {}),
    "unigram": (
        tf.random.fixed_unigram_candidate_sampler,
        {"unigrams": list(range(1, 12)), "distortion": 0.5, "num_reserved_ids": 1, "num_shards": 2},
    ),
}


@pytest.mark.parametrize(
    ("kind", "unique"), [("uniform", False), ("log-uniform", True), ("unigram", True)]
)
def test_candidates_are_distributed_as_tensorflows(kind, unique):
    sampler, options = SAMPLERS[kind]

    def many():
        def draw(_):
            return tuple(candidates(sampler, unique, 3, 6, **options))

        return tf.map_fn(draw, tf.range(2000), fn_output_signature=(tf.int64, "float32", "float32"))

    def summary(classes, true_counts, counts):
        shares = np.bincount(np.ravel(classes), minlength=6) / len(classes)
        return [*shares, *np.mean(true_counts, 0).ravel(), *np.mean(counts, 0)]

    with fp.deployment(seed=0):
        ours = fp.tensorflow.computation(many)()
    options = {**options, "seed": 1}
    np.testing.assert_allclose(summary(*ours), summary(*tf.function(many)()), atol=0.07)
    assert all(len(set(row)) == 3 for row in ours[0]) == unique


@pytest.mark.parametrize(("pseudo_random", "overlapping"), [(False, True), (True, False)])
def test_fractional_pools_cover_regions_of_nearly_one_size(pseudo_random, overlapping):
    images = np.random.default_rng(0).normal(size=(2, 23, 12, 3)).astype(np.float32)

    # TensorFlow's own shape rule is one short for the bounds, so the sizes stay unknown.
    @fp.tensorflow.computation(fp.TensorType(np.float32, [None] * 4))
    def pooled(x):
        pools = tf.nn.fractional_max_pool, tf.nn.fractional_avg_pool
        return [tuple(pool(x, [1, 2.3, 2, 1], pseudo_random, overlapping)) for pool in pools]

    for (result, rows, columns), reduce in zip(pooled(images), (np.max, np.mean), strict=True):
        assert (rows[0], sorted(np.diff(rows))) == (0, [2] * 7 + [3] * 3)
        assert columns.tolist() == [0, 2, 4, 6, 8, 10, 12]
        for i, j in np.ndindex(10, 6):
            band = images[:, rows[i] : rows[i + 1] + overlapping]
            region = band[:, :, columns[j] : columns[j + 1] + overlapping]
            np.testing.assert_allclose(result[:, i, j], reduce(region, (1, 2)), atol=1e-6)

import concurrent.futures
import itertools
import sys
import threading

import jax.numpy as jnp
import numpy as np
import tensorflow as tf

import fedplug as fp

THREADS = 16
STRATEGIES = [
    {"strategy": "reference"},
    {"strategy": "compiled", "shards": 3, "jit": True},
    {"strategy": "compiled", "shards": 1, "passes": ["+dedupe-calls", "+merge-aggregations"]},
    {"strategy": "composing", "shards": 2},
]


def make_programs():
    """Each of these is traced by whichever thread comes first, or by several at once."""

    @fp.tensorflow.computation
    def noisy(total, x):
        return tf.Variable(total).assign_add(x + tf.random.uniform([], 0, 1000, tf.int64))

    @fp.jax.computation
    def wide(total, x):
        return total + (x << 33)

    @fp.jax.computation
    def narrow(x):
        return jnp.argmax(jnp.stack([x, 5]))  # It would be int64 in another thread's mode.

    def folding(step):
        return fp.federated_computation(
            lambda data: fp.federated_sum(fp.sequence_reduce(data, np.int64(0), step))
        )

    return folding(noisy), folding(wide), narrow


def answers(programs, index, settings, ready=lambda: None):
    data = [list(range(index, index + client % 3)) for client in range(4 + index % 5)]
    *folds, narrow = programs
    with fp.deployment(seed=index, **settings):
        ready()
        typed = [fp.federated_computation(f, fp.parse_type("{int64*}@CLIENTS")) for f in folds]
        totals = [program(data) for program in itertools.chain(typed, typed)]
        return repr((totals, narrow(np.int32(index))))


def test_threads_under_different_deployments_get_the_answers_of_one_thread():
    shared, barrier = make_programs(), threading.Barrier(THREADS)

    def race(index):
        return answers(shared, index, STRATEGIES[index % len(STRATEGIES)], barrier.wait)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
            racing = list(pool.map(race, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)
    alone = make_programs()
    assert racing == [answers(alone, index, STRATEGIES[0]) for index in range(THREADS)]
    assert len(set(racing)) == THREADS

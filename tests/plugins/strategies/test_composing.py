import asyncio
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug.extend import Pack, registry
from tests.helpers import federated, stage_modes, tensorflow

TREES = {
    "one child": {"shards": 1},
    "three children": {"shards": 3},
    "more shards than clients": {"shards": 12, "child": "reference"},
    "three levels": {"child": {"strategy": "composing", "shards": 3, "child": "composing"}},
}
noise = tensorflow("float32")(lambda x: x + tf.random.normal([]))


@federated("{float32}@CLIENTS")
def noisy(x):
    first = fp.federated_map(noise, x)
    second = fp.federated_map(noise, first + fp.federated_broadcast(fp.federated_max(first)))
    return fp.federated_collect(first), second


@pytest.fixture(params=TREES)
def tree(request):
    return {"strategy": "composing", **TREES[request.param]}


def test_it_keeps_the_laws(tree):
    options = dict(tree)
    fp.testing.check_strategy(options.pop("strategy"), **options)


def test_draws_and_client_order_are_the_references(tree):
    with fp.deployment(strategy="reference", seed=5):
        expected = noisy(range(5)), noisy(range(5))
    with fp.deployment(seed=5, **tree):
        assert (noisy(range(5)), noisy(range(5))) == expected


def test_an_error_names_the_first_client_at_fault(tree):
    pick = tensorflow("int32")(lambda index: tf.gather([1, 2], index))
    program = federated("{int32}@CLIENTS")(lambda x: fp.federated_sum(fp.federated_map(pick, x)))
    with fp.deployment(**tree), pytest.raises(RuntimeError, match="at client 3"):
        program([0, 1, 0, 2, 1, 2])


def test_a_declared_intrinsic_embeds_but_cannot_be_called(tree):
    pack = Pack("test", api=1)
    pack.declare("constant", "int32")
    with fp.testing.plugins(pack):
        executor = fp.create_executor(**tree)
        constant = asyncio.run(executor.create_value(fp.ir.Intrinsic("test/constant", np.int32)))
        with pytest.raises(NotImplementedError, match="test/constant"):
            asyncio.run(executor.create_call(constant))


def test_io_keeps_client_order(tree):
    seen = []
    note = fp.python.computation(np.int32, result_type=np.int32)(lambda x: seen.append(x) or x)
    with fp.deployment(**tree):
        federated("{int32}@CLIENTS")(lambda x: fp.federated_map(note, x))(range(30))
    assert seen == list(range(30))


def test_each_child_runs_a_whole_stage():
    program = federated("{float32}@CLIENTS")(
        lambda x: fp.federated_mean(fp.federated_map(noise, x))
    )
    with fp.deployment(strategy="composing", shards=3), stage_modes() as modes:
        program(range(6))
    assert modes == ["graph"] * 3


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shards": 0}, ValueError, "positive integer"),
        ({"child": "compield"}, ValueError, "'compiled'"),
        ({"child": {"shards": 2}}, TypeError, "`child`"),
        ({"child": {"strategy": "compiled", "shard": 2}}, ValueError, "'shards'"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message), fp.deployment(strategy="composing", **options):
        pass


def test_the_functions_that_a_strategy_gets_can_be_pickled():
    class Travelling(registry().strategies["reference"].load()):
        async def map(self, fn, *clients):
            return await super().map(pickle.loads(pickle.dumps(fn)), *clients)

        async def fold(self, clients, *operands):
            return await super().fold(clients, *pickle.loads(pickle.dumps(operands)))

    pack = Pack("test", api=1)
    pack.strategy("travelling", Travelling)
    with fp.deployment(strategy="reference", seed=5):
        expected = noisy(range(5))
    with fp.testing.plugins(pack), fp.deployment(strategy="travelling", seed=5):
        assert noisy(range(5)) == expected


LOCAL = ["reference", "compiled", "composing"]
add_up = tensorflow("float32", "float32[?]")(lambda total, batch: total + tf.reduce_mean(batch))


@federated("{float32[?]*}@CLIENTS", "{float32}@CLIENTS")
def weighted(data, weight):
    totals = fp.sequence_reduce(data, 0.0, add_up)
    return fp.federated_mean(totals, weight), totals


@pytest.mark.parametrize("name", LOCAL)
def test_references_mix_with_values_and_can_be_returned(name):
    data = [fp.ClientReference(n, lambda n: [[1.0]] * n) for n in range(4)]
    data[1] = [[5.0]]
    weights = [fp.ClientReference(n, float) for n in range(4)]
    with fp.deployment(strategy=name):
        assert weighted(data, weights) == (3, [0, 5, 2, 3])
        assert federated("{float32}@CLIENTS")(lambda x: x)(weights) == [0, 1, 2, 3]
        assert federated("{float32}@CLIENTS")(fp.federated_collect)(weights) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", LOCAL)
def test_a_bad_reference_names_its_client(name):
    good, total = fp.ClientReference(1, float), federated("{float32}@CLIENTS")(fp.federated_sum)
    with fp.deployment(strategy=name):
        with pytest.raises(TypeError, match="client 2: expected float32"):
            total([good, good, fp.ClientReference("x", str)])
        with pytest.raises(KeyError) as caught:
            total([good, good, fp.ClientReference("x", {}.__getitem__)])
    assert caught.value.__notes__ == ["Raised at client 2."]


@pytest.mark.parametrize("name", LOCAL)
def test_references_stream(name):
    count, size, loads, lock = 600, 2**18, [], threading.Lock()

    def load(client):
        with lock:
            loads.append(client)
        return [np.full(size, client, np.float32)]

    data = [fp.ClientReference(client, load) for client in range(count)]
    with fp.deployment(strategy=name):
        tracemalloc.start()
        mean, _ = weighted(data, [1.0] * count)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert mean == pytest.approx((count - 1) / 2)
    assert sorted(loads) == list(range(count))
    assert peak < count * size * 4 * 0.7

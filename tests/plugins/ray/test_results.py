import asyncio
import os
import pathlib

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug import ir
from fedplug.extend import Pack
from tests.conformance.check import CASES, check

INTS = fp.FederatedType(np.int64, fp.CLIENTS)
MODEL = fp.TensorType(np.float32, (10_000,))


@fp.federated_computation(INTS)
def summarize(values):
    return fp.federated_sum(values), fp.federated_collect(values), values


@fp.federated_computation(fp.FederatedType(MODEL, fp.SERVER), fp.FederatedType(MODEL, fp.CLIENTS))
def two_stages(model, data):
    moved = data + fp.federated_broadcast(model)
    mean = fp.federated_broadcast(fp.federated_mean(moved))
    return fp.federated_sum(moved + mean + fp.federated_broadcast(model))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_a_program_saved_by_tff_gives_tffs_answers(case):
    check(case, "ray", shards=2)


@pytest.mark.parametrize("options", [{"shards": 2}, {"shards": 2, "child": "reference"}], ids=str)
def test_it_obeys_the_laws_of_strategies(options):
    fp.testing.check_strategy("ray", **options)


@pytest.mark.parametrize("child", ["compiled", {"strategy": "composing", "shards": 3}], ids=str)
@pytest.mark.parametrize("values", [[], [7], [7, 5]], ids=str)
def test_there_may_be_more_shards_than_clients(values, child):
    with fp.deployment(strategy="ray", shards=3, child=child):
        assert tuple(summarize(values)) == (sum(values), values, values)


@pytest.mark.parametrize("shards", [1, 3])
def test_a_declared_intrinsic_embeds_but_cannot_be_called(shards):
    pack = Pack("test", api=1)
    pack.declare("constant", "int32")
    with fp.testing.plugins(pack):
        executor = fp.create_executor(strategy="ray", shards=shards)
        constant = asyncio.run(executor.create_value(ir.Intrinsic("test/constant", np.int32)))
        with pytest.raises(NotImplementedError, match="test/constant"):
            asyncio.run(executor.create_call(constant))


def test_all_strategies_give_the_same_draws():
    @fp.tensorflow.computation(np.int64)
    def noisy(value):
        return value + tf.random.uniform((), 0, 1 << 40, tf.int64)

    @fp.federated_computation(INTS)
    def program(values):
        drawn = fp.federated_map(noisy, values)
        return drawn, fp.federated_sum(drawn)

    def two_calls(**settings):
        with fp.deployment(seed=5, **settings):
            return [tuple(program([0] * 5)) for _ in range(2)]

    wanted = two_calls(strategy="reference")
    assert len({draw for draws, _ in wanted for draw in draws}) == 10
    assert two_calls(strategy="compiled") == wanted
    assert two_calls(strategy="composing", shards=3) == wanted
    assert two_calls(strategy="ray", shards=2) == wanted


def test_datasets_travel_unless_they_are_endless(two_workers):
    @fp.federated_computation(fp.FederatedType(fp.SequenceType(np.int64), fp.CLIENTS))
    def totals(data):
        return fp.sequence_sum(data)

    assert totals([tf.data.Dataset.range(n) for n in (3, 0, 5)]) == [3, 0, 10]
    with pytest.raises(TypeError, match="endless dataset"):
        totals([tf.data.Dataset.range(3).repeat()])


def test_references_are_loaded_by_workers_that_outlive_a_deployment():
    references = [fp.ClientReference(client, lambda _: os.getpid()) for client in range(4)]
    runs = []
    for _ in range(2):
        with fp.deployment(strategy="ray", shards=2):
            runs.append(summarize(references)[1])
    first, _, second, _ = runs[0]
    assert runs == [[first, first, second, second]] * 2
    assert len({first, second, os.getpid()}) == 3


def test_a_loader_sees_the_users_home(two_workers):
    home = pathlib.Path.home()
    assert summarize([fp.ClientReference(0, lambda _: int(pathlib.Path.home() == home))])[0] == 1


def test_work_that_may_do_io_keeps_client_order(two_workers, tmp_path):
    @fp.python.computation(np.int64, result_type=np.int64)
    def note(value):
        with (tmp_path / "log").open("a") as log:
            print(value, file=log)
        return value

    fp.federated_computation(lambda values: fp.federated_map(note, values), INTS)(list(range(200)))
    assert (tmp_path / "log").read_text().split() == list(map(str, range(200)))


def test_a_program_is_sent_once_and_a_broadcast_is_stored_once_a_round(two_workers, traffic):
    model, data = np.ones(10_000, np.float32), [np.ones(10_000, np.float32)] * 4
    np.testing.assert_array_equal(two_stages(model, data), 20)
    traffic()
    model *= 2  # The same array as before, which must not be taken for the same value.
    np.testing.assert_array_equal(two_stages(model, data), 32)
    figures = traffic()
    assert "load" not in {entry.get("step") for entry in figures}
    assert max(e["sent"] for e in figures if e.get("step") == "run_stage") < model.nbytes / 10
    with fp.deployment(strategy="ray", shards=1):
        two_stages(model, data)
    stored_for_one = [entry for entry in traffic() if "stored" in entry]
    assert [entry for entry in figures if "stored" in entry] == stored_for_one != []


def test_a_program_needs_no_object_store_and_so_can_outlive_its_ray(two_workers, monkeypatch):
    pack, table = Pack("test", api=1), np.arange(10_000)

    @pack.kernel("int64 -> int64")
    def look_up(xp, index):
        return table[index] * 2

    monkeypatch.setattr("ray.put", lambda _: pytest.fail("An array went into the object store."))
    with fp.testing.plugins(pack):
        program = fp.federated_computation(lambda values: fp.federated_map(look_up, values), INTS)
        assert program([3, 9_999]) == [6, 19_998]


def test_what_reaches_the_driver_does_not_grow_with_the_clients(two_workers, traffic):
    def received(clients):
        data = [fp.ClientReference(0, lambda _: np.ones(10_000, np.float32))] * clients
        np.testing.assert_array_equal(two_stages(np.ones(10_000, np.float32), data), 5 * clients)
        return sum(e["received"] for e in traffic() if e.get("step") not in (None, "load"))

    assert received(4) == received(100) > 0

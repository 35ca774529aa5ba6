import os
import signal
import time

import numpy as np
import pytest

import fedplug as fp
from fedplug.extend import Pack, current_draws

INTS = fp.FederatedType(np.int64, fp.CLIENTS)
VALUES = [10, 11, 12, 13]


@pytest.fixture(autouse=True)
def _own_workers():
    """Workers with other resources are other processes, so none that has TensorFlow is killed."""
    with fp.deployment(strategy="ray", shards=2, cpus_per_worker=0.01):
        yield


def failing_at(victim, fault, marker=None):
    """Returns a loader that meets `fault` at one client: once if there is a marker, or always."""

    def load(value):
        if value == victim and not (marker and marker.exists()):
            if marker:
                marker.touch()
            fault()
        return value

    return load


def total_of(load, values=VALUES):
    total = fp.federated_computation(lambda values: fp.federated_sum(values), INTS)
    return total([fp.ClientReference(value, load) for value in values])


def dying():
    return lambda: os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_killed_in_a_later_stage_leaves_the_result_as_it_was(tmp_path):
    pack, marker = Pack("test", api=1), tmp_path / "killed"
    perish = failing_at(13, dying(), marker)

    @pack.kernel("int64 -> int64")
    def draw(xp, value):
        return value + xp.astype(current_draws().key(0, xp)[0] >> 32, xp.int64)

    @pack.kernel("<int64,int64> -> int64")
    def shift(xp, value, offset):
        if os.getpid() != driver:
            perish(value)
        return offset

    driver = os.getpid()
    with fp.testing.plugins(pack):

        @fp.federated_computation(INTS)
        def program(values):
            kept = fp.federated_map(draw, values)
            total = fp.federated_broadcast(fp.federated_sum(kept))
            moved = kept + fp.federated_map(shift, (values, total))
            return fp.federated_sum(moved), moved

        with fp.deployment(seed=3):
            disturbed = tuple(program(VALUES))
        assert marker.exists()
        with fp.deployment(seed=3):
            assert disturbed == tuple(program(VALUES))
    assert len(set(np.subtract(disturbed[1], VALUES))) == 4


def test_a_worker_past_the_time_limit_is_replaced(tmp_path, caplog):
    with fp.deployment(timeout=1.5):
        assert total_of(failing_at(13, lambda: time.sleep(600), tmp_path / "slept")) == 46
    assert "shard 1 passed the time limit of 1.5 s" in caplog.text


def test_retries_are_bounded(tmp_path):
    log, die = tmp_path / "attempts", dying()

    def note_and_die():
        with log.open("a") as file:
            file.write("x")
        die()

    with fp.deployment(retries=1), pytest.raises(RuntimeError, match=r"shard 1 died.*retries=1"):
        total_of(failing_at(13, note_and_die))
    assert log.read_text() == "xx"


def test_an_error_comes_back_whole_and_is_not_retried(tmp_path):
    class UnreadableError(LookupError):
        def __init__(self, table, row):
            super().__init__(f"{table} has no row {row}")
            self.row = row

    def fail():
        with (tmp_path / "attempts").open("a") as file:
            file.write("x")
        raise UnreadableError("visits", 4) from OSError(5, "bad disk")

    with pytest.raises(UnreadableError) as caught:
        total_of(failing_at(13, fail))
    error = caught.value
    assert (str(error), error.row) == ("visits has no row 4", 4)
    assert error.__notes__ == ["Raised at client 3."]
    assert (type(error.__cause__), error.__cause__.errno) == (OSError, 5)
    assert "in fail" in str(error.__cause__.__context__)
    assert (tmp_path / "attempts").read_text() == "x"


def test_an_error_that_cannot_be_pickled_keeps_its_class_and_text():
    def fail():
        error = ValueError("no such shop")
        error.rows = (row for row in ())
        raise error

    with pytest.raises(ValueError, match="no such shop") as caught:
        total_of(failing_at(12, fail))
    assert caught.value.__notes__ == ["Raised at client 2."]


@pytest.mark.parametrize("resource", ["cpus_per_worker", "gpus_per_worker"])
def test_resources_that_the_cluster_lacks_are_an_error(resource):
    with (
        pytest.raises(RuntimeError, match=r"cannot start 2 workers with .*4096"),
        fp.deployment(**{resource: 4096}),
    ):
        pass


def test_a_worker_that_is_late_to_start_is_an_error():
    with (
        fp.deployment(shards=1, cpus_per_worker=0.02, start_timeout=1e-6),
        pytest.raises(RuntimeError, match="did not start within `start_timeout`"),
    ):
        total_of(int)


@pytest.mark.parametrize(
    "option",
    [
        {"shards": 0},
        {"retries": -1},
        {"timeout": 0},
        {"cpus_per_worker": "2"},
        {"address": "head"},
        {"child": "compilde"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    [(name, value)] = option.items()
    with pytest.raises(ValueError, match=f"`{name}`|{value}"), fp.deployment(**option):
        pass

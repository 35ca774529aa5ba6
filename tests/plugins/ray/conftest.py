import logging

import pytest
import ray

import fedplug as fp


@pytest.fixture(scope="package", autouse=True)
def _stop_ray():
    """The strategy starts Ray, on loopback. The tests of other things do not need it."""
    yield
    if ray.is_initialized():
        ray.shutdown()


@pytest.fixture
def two_workers():
    with fp.deployment(strategy="ray", shards=2):
        yield


@pytest.fixture
def traffic(caplog):
    """Returns a function that gives the figures that the strategy has logged since it last did."""
    caplog.set_level(logging.DEBUG, "fedplug.ray")

    def take():
        figures = [record.args for record in caplog.records if isinstance(record.args, dict)]
        caplog.clear()
        return figures

    return take

"""Keeps checks that run on every strategy within one process: Ray takes seconds to start."""

import pytest

import fedplug as fp

_strategies = fp.extend.registry().strategies
DISABLED = [plugin.name for plugin, _ in _strategies.claims("ray")]
LOCAL_STRATEGIES = [name for name in _strategies if name != "ray"]


@pytest.fixture(autouse=True)
def local_strategies():
    with fp.deployment(disable=DISABLED):
        yield

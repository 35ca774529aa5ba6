import pytest

import fedplug as fp
from tests.ir.trees import pack


@pytest.fixture
def effects():
    """Registers the functions `pure`, `random` and `log`."""
    with fp.testing.plugins(pack):
        yield

import os

import hypothesis
import pytest

import fedplug as fp

STRATEGIES = ["reference", "compiled"]

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("FEDPLUG_")]:
    del os.environ[name]


@pytest.fixture(params=STRATEGIES)
def strategy(request):
    """Runs a test once under each strategy."""
    with fp.deployment(strategy=request.param):
        yield request.param

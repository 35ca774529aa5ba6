"""JAX computations within federated programs."""

import logging
import subprocess
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fedplug as fp

MODEL = fp.TensorType(np.float32, [4, 3])
BATCH = fp.to_type((fp.TensorType(np.float32, [None, 4]), fp.TensorType(np.int32, [None])))
INTEGERS = fp.FederatedType(np.int32, fp.CLIENTS)


def descend(model: Any, x: Any, y: Any) -> Any:
    def loss(weights: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(x @ weights), y[:, None], 1).mean()

    return model - 0.1 * jax.grad(loss)(model)


@pytest.fixture(scope="module")
def fedavg() -> fp.Computation:
    start = fp.jax.computation(lambda model: (model, 0.0), MODEL)

    @fp.jax.computation((MODEL, np.float32), BATCH)
    def step(progress: Any, batch: Any) -> Any:
        return descend(progress[0], *batch), progress[1] + batch[1].size

    @fp.federated_computation(MODEL, fp.SequenceType(BATCH))
    def train(model: Any, data: Any) -> Any:
        return fp.sequence_reduce(data, start(model), step)

    @fp.federated_computation(
        fp.FederatedType(MODEL, fp.SERVER), fp.FederatedType(fp.SequenceType(BATCH), fp.CLIENTS)
    )
    def one_round(model: Any, data: Any) -> Any:
        trained = fp.federated_map(train, (fp.federated_broadcast(model), data))
        return fp.federated_mean(trained[0], trained[1]), trained[1]

    return one_round


@pytest.mark.parametrize(("sizes", "mode"), [((3, 1), "jit"), ((3, 0), "interpreted")])
def test_fedavg_equals_the_reference(
    fedavg: fp.Computation, sizes: tuple[int, ...], mode: str, caplog: pytest.LogCaptureFixture
) -> None:
    rng = np.random.default_rng(0)
    # Some clients have no batch at all.
    batch_sizes = [(sizes * 3)[: client % 6] for client in range(72)]
    data = [
        [(rng.normal(size=(n, 4)), rng.integers(3, size=n)) for n in own] for own in batch_sizes
    ]
    model = rng.normal(size=(4, 3))
    with fp.deployment(strategy="reference"):
        expected, _ = fedavg(model, data)
    with caplog.at_level(logging.DEBUG, "fedplug"), fp.deployment(strategy="compiled", shards=2):
        mean, counts = fp.Computation.from_proto(fedavg.to_proto())(model, data)
    assert f"in the mode {mode}" in caplog.text
    assert "loop failed" not in caplog.text
    assert counts == list(map(sum, batch_sizes))
    assert np.abs(mean - model).max() > 1e-3
    np.testing.assert_allclose(mean, expected, atol=1e-6)


def test_a_fused_sum_is_exact_beyond_32_bits(caplog: pytest.LogCaptureFixture) -> None:
    shift = fp.jax.computation(lambda n: (n.astype(np.int64) << 40) + 1, np.int32)
    total = fp.federated_computation(
        lambda n: fp.federated_sum(fp.federated_map(shift, n)), INTEGERS
    )
    with caplog.at_level(logging.DEBUG, "fedplug"), fp.deployment(lockstep=False):
        assert total(list(range(300))) == (sum(range(300)) << 40) + 300
    assert "in the mode jit" in caplog.text


def test_integers_divide_in_float64_as_in_the_reference() -> None:
    odd = fp.jax.computation(lambda n: 2 * n + 1, np.int32)
    ratio = fp.federated_computation(lambda n: n / odd(n), np.int32)
    ratios = fp.federated_computation(lambda n: fp.federated_map(ratio, n), INTEGERS)
    assert ratios(list(range(300))) == [n / (2 * n + 1) for n in range(300)]


@pytest.mark.parametrize("strategy", ["reference", "compiled"])
def test_one_program_mixes_three_backends(strategy: str) -> None:
    double = fp.jax.computation(lambda n: 2 * n, np.int32)
    increment = fp.tensorflow.computation(lambda n: n + 1, np.int32)
    square = fp.python.computation(lambda n: n * n, np.int32, result_type=np.int32)

    @fp.federated_computation(INTEGERS)
    def mixed(values: Any) -> Any:
        odd = fp.federated_map(increment, fp.federated_map(double, values))
        return fp.federated_map(square, fp.federated_sum(odd))

    with fp.deployment(strategy=strategy):
        assert mixed(list(range(200))) == 200**4


def run_without(module: str, code: str) -> str:
    script = f"import sys; sys.modules[{module!r}] = None\nimport fedplug as fp\n{code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_it_works_without_tensorflow() -> None:
    code = """
decorator = fp.jax.computation
assert "jax" not in sys.modules
double = decorator(lambda n: 2 * n, int)
total = fp.federated_computation(
    lambda n: fp.federated_sum(fp.federated_map(double, n)), fp.FederatedType(int, fp.CLIENTS)
)
print(total([1, 2]), fp.Computation.from_proto(total.to_proto())([1] * 300))
"""
    assert run_without("tensorflow", code) == "6 600"


def test_without_jax_it_says_what_to_install() -> None:
    code = """
payloads = [fp.ir.Compiled(name, b"", fp.FunctionType(None, int)) for name in ("jax", "xla")]
for use in [fp.jax.computation, *map(fp.Computation.from_ir, payloads)]:
    try:
        use()
    except ImportError as error:
        print(error)
"""
    assert run_without("jax", code).count("pip install 'fedplug[jax]'") == 3

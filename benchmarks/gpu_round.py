"""Times FedAvg written in JAX on JAX's default device: fedplug beside hand-written `jax.vmap`.

The data is made up, in the shapes of the workloads in `fedavg/workloads.py`. "vmap" starts each
round from arrays on the host, as fedplug does. "vmap, resident" has all data on the device already.
"""

import argparse
import dataclasses
import functools
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import fedplug as fp

RATE = 0.05
# How far the systems' weights may differ after a round, as a share of what the round changed.
TOLERANCE = 0.02


@dataclasses.dataclass(frozen=True)
class Workload:
    conv: tuple[int, ...]
    hidden: tuple[int, ...]
    population: int
    cohort: int
    batch: int
    ragged: bool
    examples: int = 60_000

    def data(self):
        """Returns all images, their labels, and where each client's begin and end."""
        rng = np.random.default_rng(0)
        shares = rng.lognormal(0, 0.75 if self.ragged else 0, self.population)
        spare = self.examples - self.population
        sizes = 1 + np.floor(shares / shares.sum() * spare + 1e-6).astype(int)
        y = rng.integers(10, size=sizes.sum(), dtype=np.int32)
        x = rng.random((len(y), 784), np.float32) / 2 + rng.random((10, 784), np.float32)[y] / 2
        x -= 0.5
        return x.reshape(-1, 28, 28, 1) if self.conv else x, y, np.cumsum([0, *sizes])

    def weights(self):
        shapes, side, width = [], 28, 1
        for filters in self.conv:
            shapes.append((3, 3, width, filters))
            side, width = (side - 2) // 2, filters
        width *= side * side
        for units in (*self.hidden, 10):
            shapes.append((width, units))
            width = units
        rng = np.random.default_rng(1)
        layers = [(rng.normal(0, np.prod(s[:-1]) ** -0.5, s), np.zeros(s[-1])) for s in shapes]
        return [part.astype(np.float32) for layer in layers for part in layer]


WORKLOADS = {
    "silo": Workload((), (200, 200), 100, cohort=10, batch=10, ragged=False),
    "device": Workload((), (), 3000, cohort=1000, batch=10, ragged=True),
    "cnn": Workload((32, 64), (128,), 600, cohort=10, batch=20, ragged=True),
    "crowd": Workload((), (), 15_000, cohort=10_000, batch=10, ragged=True, examples=300_000),
}


def losses(weights, x, y):
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        if kernel.ndim == 4:
            layout, window = ("NHWC", "HWIO", "NHWC"), (1, 2, 2, 1)
            x = lax.conv_general_dilated(x, kernel, (1, 1), "VALID", dimension_numbers=layout)
            x = lax.reduce_window(jax.nn.relu(x + bias), -jnp.inf, lax.max, window, window, "VALID")
        else:
            x = jax.nn.relu(x.reshape(-1, len(kernel)) @ kernel + bias)
    logits = x.reshape(-1, len(weights[-2])) @ weights[-2] + weights[-1]
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1)[:, 0]


def descend(weights, loss):
    return [w - RATE * g for w, g in zip(weights, jax.grad(loss)(weights), strict=True)]


def with_fedplug(work, x, y, bounds):
    model = fp.to_type([fp.TensorType(np.float32, w.shape) for w in work.weights()])
    batch = fp.to_type([fp.TensorType(part.dtype, [None, *part.shape[1:]]) for part in (x, y)])

    @fp.jax.computation((model, np.float32), batch)
    def step(progress, batch):
        moved = descend(progress[0], lambda weights: losses(weights, *batch).mean())
        return moved, progress[1] + batch[1].shape[0]

    @fp.federated_computation(model, fp.SequenceType(batch))
    def train(weights, data):
        return fp.sequence_reduce(data, (weights, 0.0), step)

    @fp.federated_computation(
        fp.FederatedType(model, fp.SERVER), fp.FederatedType(fp.SequenceType(batch), fp.CLIENTS)
    )
    def fedavg(weights, data):
        trained = fp.federated_map(train, (fp.federated_broadcast(weights), data))
        return fp.federated_mean(trained[0], trained[1])

    def batches(client):
        own = slice(bounds[client], bounds[client + 1])
        starts = range(0, own.stop - own.start, work.batch)
        return [(x[own][i : i + work.batch], y[own][i : i + work.batch]) for i in starts]

    clients = list(map(batches, range(work.population)))
    return lambda weights, cohort: list(fedavg(weights, [clients[i] for i in cohort]))


@functools.partial(jax.jit, static_argnames="batch")
def vmap_round(weights, x, y, starts, sizes, batch):
    """Pads short batches with rows that the loss masks, and runs until the longest client ends."""

    def client(start, size):
        def step(number, weights):
            rows = number * batch + jnp.arange(batch)
            real, at = rows < size, start + jnp.minimum(rows, size - 1)
            share = real / jnp.maximum(1, real.sum())
            return descend(weights, lambda w: (losses(w, x[at], y[at]) * share).sum())

        return lax.fori_loop(0, steps, step, weights)

    steps = -(-sizes.max() // batch)
    trained = jax.vmap(client)(starts, sizes)
    return [jnp.tensordot(sizes / sizes.sum(), w, 1, precision="highest") for w in trained]


def with_vmap(work, x, y, bounds):
    # One shape for every round, with little to spare. The buffers are reused.
    rows = max(np.diff(bounds)[cohort].sum() for cohort in cohorts(work))
    buffers = [np.zeros((rows, *part.shape[1:]), part.dtype) for part in (x, y)]
    clients = [np.split(part, bounds[1:-1]) for part in (x, y)]

    def run(weights, cohort):
        sizes = np.diff(bounds)[cohort]
        for buffer, parts in zip(buffers, clients, strict=True):
            np.concatenate([parts[i] for i in cohort], out=buffer[: sizes.sum()])
        starts = np.cumsum(sizes) - sizes
        return jax.device_get(vmap_round(weights, *buffers, starts, sizes, work.batch))

    return run


def with_resident_vmap(work, x, y, bounds):
    x, y, sizes = jax.device_put(x), jax.device_put(y), np.diff(bounds)
    return lambda weights, cohort: jax.block_until_ready(
        vmap_round(weights, x, y, bounds[cohort], sizes[cohort], work.batch)
    )


def with_options(**options):
    def make(*arguments):
        return fp.deployment(**options)(with_fedplug(*arguments))

    return make


SYSTEMS = {
    "fedplug": with_options(lockstep=True),
    "fedplug, no lockstep": with_options(lockstep=False),
    "vmap": with_vmap,
    "vmap, resident": with_resident_vmap,
}


def cohorts(work):
    rngs = (np.random.default_rng(1000 + number) for number in range(12))
    return [rng.choice(work.population, work.cohort, replace=False) for rng in rngs]


def measure(work, system, data):
    """Returns each round's seconds, and the weights after the first."""
    run, weights, seconds, first = system(work, *data), work.weights(), [], None
    for cohort in cohorts(work):
        start = time.perf_counter()
        weights = run(weights, cohort)
        seconds.append(time.perf_counter() - start)
        first = first or weights
    return seconds, first


def distance(a, b):
    return np.sqrt(sum(np.square(np.subtract(*pair)).sum() for pair in zip(a, b, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--system", action="append", choices=SYSTEMS, help="By default, all.")
    options = parser.parse_args()
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}\n")
    print("| Workload | System | First round (s) | Median of the rest (ms) | Weights differ by |")
    print("|---|---|---|---|---|")
    worst = 0
    for name in options.workloads:
        work, expected = WORKLOADS[name], None
        data = work.data()
        for system in options.system or SYSTEMS:
            seconds, weights = measure(work, SYSTEMS[system], data)
            expected = expected or weights
            gap = distance(weights, expected) / distance(expected, work.weights())
            worst = np.maximum(worst, gap)
            warm = 1000 * statistics.median(seconds[1:])
            print(f"| {name} | {system} | {seconds[0]:.1f} | {warm:.1f} | {gap:.0e} |", flush=True)
    if not worst <= TOLERANCE:
        sys.exit("The systems' weights disagree.")


if __name__ == "__main__":
    main()

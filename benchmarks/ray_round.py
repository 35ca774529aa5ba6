"""Measures the driver in rounds on `ray` over more and more referenced clients.

Each client loads 20 made-up examples, and takes two steps of SGD on a 784-10 model.
"""

import argparse
import collections
import logging
import resource
import sys
import time

import numpy as np
import tensorflow as tf

import fedplug as fp

MODEL = fp.TensorType(np.float32, (784, 10))
BATCH = fp.to_type((fp.TensorType(np.float32, (10, 784)), fp.TensorType(np.int32, (10,))))
DATA = fp.SequenceType(BATCH)
MOST_DRIVER_MB = 1500


def load(client: int) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(client)
    images, labels = rng.random((2, 10, 784), np.float32), rng.integers(10, size=(2, 10))
    return list(zip(images, labels.astype(np.int32), strict=True))


@fp.tensorflow.computation(MODEL, BATCH)
def step(model, batch):
    with tf.GradientTape() as tape:
        tape.watch(model)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch[1], batch[0] @ model)
    return model - 0.005 * tape.gradient(losses, model)


@fp.federated_computation(MODEL, DATA)
def train(model, data):
    return fp.sequence_reduce(data, model, step)


@fp.federated_computation(fp.FederatedType(MODEL, fp.SERVER), fp.FederatedType(DATA, fp.CLIENTS))
def fedavg(model, data):
    return fp.federated_mean(fp.federated_map(train, (fp.federated_broadcast(model), data)))


class Traffic(logging.Handler):
    """Adds up the bytes that the strategy logs."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes: collections.Counter[str] = collections.Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, dict):
            self.bytes.update({k: v for k, v in record.args.items() if isinstance(v, int)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", type=int, default=[1_000, 10_000, 100_000])
    parser.add_argument("--shards", type=int, default=2)
    options = parser.parse_args()
    traffic, logger = Traffic(), logging.getLogger("fedplug.ray")
    logger.addHandler(traffic)
    logger.setLevel(logging.DEBUG)
    model, received = np.zeros((784, 10), np.float32), []
    print("| Clients | Round (s) | Driver CPU (s) | Driver peak MB | Bytes sent | Bytes received |")
    print("|---|---|---|---|---|---|")
    with fp.deployment(strategy="ray", shards=options.shards):
        # An untimed round starts the workers, and compiles the program.
        fedavg(model, [fp.ClientReference(client, load) for client in range(2_000)])
        for count in options.clients:
            traffic.bytes.clear()
            wall, cpu = time.perf_counter(), time.process_time()
            fedavg(model, [fp.ClientReference(client, load) for client in range(count)])
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peak_mb = peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)
            received.append(traffic.bytes["received"])
            sent = traffic.bytes["sent"] + traffic.bytes["stored"]
            print(
                f"| {count:,} | {wall:.2f} | {cpu:.2f} | {peak_mb:.0f} | {sent:,} "
                f"| {received[-1]:,} |",
                flush=True,
            )
    if peak_mb > MOST_DRIVER_MB or max(received) > 1.01 * min(received):
        sys.exit("The driver's memory passed its limit, or the bytes that reach it grew.")


if __name__ == "__main__":
    main()

"""Cases that run `fedplug train` and `fedplug run`, each in a new process."""

import csv
import functools
import json
import statistics
import struct
import subprocess
import sys
from pathlib import Path

import fedavg
import numpy as np
from sizes import BATCH, CLASSES, FEATURES, RATE, SIDE
from timing import WIDE, Timing, case, measured

import fedplug as fp

_ROUNDS = 20


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def _write_idx(path, array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    path.write_bytes(header + array.tobytes())


@functools.cache
def _trained(size):
    """Returns the rows of a run's metrics.csv."""
    folder, random = Path(f"images-{size.name}"), np.random.default_rng(0)
    folder.mkdir()
    counts = {"train": size.clients * size.batches * BATCH, "t10k": size.test_examples}
    for split, count in counts.items():
        images = random.integers(26, size=(count, SIDE, SIDE), dtype=np.uint8)
        labels = (np.arange(count) % CLASSES).astype(np.uint8)
        _write_idx(folder / f"{split}-images-idx3-ubyte", images)
        _write_idx(folder / f"{split}-labels-idx1-ubyte", labels)
    _python(
        *("-m", "fedplug", "train", folder, "--out", f"run-{size.name}", "--rounds", _ROUNDS),
        *("--clients", size.clients, "--cohort", size.clients, "--batch", BATCH, "--rate", RATE),
        *("--hidden", ",".join(map(str, size.hidden))),
    )
    return list(csv.DictReader(Path(f"run-{size.name}/metrics.csv").read_text().splitlines()))


def _column(name, size):
    first, *later = (float(row[name]) for row in _trained(size))
    return Timing(first, statistics.median(later))


measured("fedplug train, a round", "learning")(functools.partial(_column, "train_seconds"))
measured("fedplug train, a test", "test in NumPy")(functools.partial(_column, "test_seconds"))


@case("test in NumPy")
def _numpy_test(size):
    x = np.random.default_rng(0).random((size.test_examples, FEATURES), np.float32)

    def test():
        logits = fedavg.activations(size.weights, x, fedavg.numpy_relu)[-1]
        return np.log(np.exp(logits).sum(1)).mean(), logits.argmax(1)

    return test


def _numbers(size):
    path = Path(f"numbers-{size.name}.json")
    path.write_text(json.dumps(size.vectors[0][: size.clients].tolist() * size.clients))
    return path


@case("script with NumPy")
def _script(size):
    code = "import json, numpy, sys; print(numpy.mean(json.load(open(sys.argv[1]))))"
    return functools.partial(_python, "-c", code, _numbers(size))


@case("fedplug run", "script with NumPy", WIDE)
def _run(size):
    mean = fp.federated_computation(fp.federated_mean, fp.FederatedType(np.float32, fp.CLIENTS))
    fp.save(mean, "mean.pb")
    return functools.partial(_python, "-m", "fedplug", "run", "mean.pb", "--arg", _numbers(size))

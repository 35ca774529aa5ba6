"""Times start-up and small or wide calls, and shows how a round's memory grows with its cohort."""

import resource
import subprocess
import sys
import time
import timeit

import numpy as np

import fedplug as fp

START = """
import time
began = time.perf_counter()
import fedplug as fp
fp.federated_computation(fp.federated_sum, fp.parse_type("{int32}@CLIENTS"))([1, 2, 3])
print(time.perf_counter() - began)
"""
SCALARS = fp.FederatedType(np.float32, fp.CLIENTS)
MODEL = fp.TensorType(np.float32, [1_000_000])


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    starts = [float(subprocess.check_output([sys.executable, "-c", START])) for _ in range(5)]
    print(f"import and a first sum: {np.median(starts):.2f} s")

    mean = fp.federated_computation(fp.federated_mean, SCALARS)
    seconds = min(timeit.repeat(lambda: mean([1.0, 2.0, 3.0]), number=200)) / 200
    print(f"a warm mean of three clients: {seconds * 1000:.2f} ms")

    square = fp.tensorflow.computation(lambda x: x * x)
    power = fp.federated_computation(lambda x: mean(fp.federated_map(square, x)), SCALARS)
    power([0.5] * 1000)
    for count in (100_000, 1_000_000):
        clients, began = [0.5] * count, time.perf_counter()
        power(clients)
        print(f"a map and a mean, {count:,} clients: {time.perf_counter() - began:.2f} s")

    scale = fp.tensorflow.computation(lambda model, x: model * x)

    @fp.federated_computation(fp.FederatedType(MODEL, fp.SERVER), SCALARS)
    def average(model, x):
        return fp.federated_mean(fp.federated_map(scale, (fp.federated_broadcast(model), x)))

    for count in (200, 2000):
        average(np.ones(MODEL.shape, np.float32), [1.0] * count)
        print(f"peak memory after {count:,} updates of 4 MB each: {peak_mb():.0f} MB")


if __name__ == "__main__":
    main()

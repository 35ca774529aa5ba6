"""Times a round that TFF saved: run_saved.py SYSTEM FILE.pb [CLIENTS ...].

SYSTEM is `fedplug`, `fedplug-tfdata` or `tff`. The first takes lists of batches, and the others
take datasets, since TFF refuses a list of unequal batches. The arguments are those of the first
call in FILE.json, a conformance case: as they are, then with their clients repeated to each count.
"""

import functools
import itertools
import json
import pathlib
import statistics
import sys
import time
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

system, path, counts = sys.argv[1], pathlib.Path(sys.argv[2]), list(map(int, sys.argv[3:]))
if system == "tff":
    import tensorflow_federated as framework
    from tensorflow_federated.proto.v0.computation_pb2 import Computation

    program = framework.framework.deserialize_computation(Computation.FromString(path.read_bytes()))
else:
    import fedplug as framework

    program = framework.load(path)


def decode(value, spec):
    """Builds the Python value that the JSON `value` of an unplaced type stands for."""
    if isinstance(spec, framework.SequenceType):
        return [decode(element, spec.element) for element in value]
    if isinstance(spec, framework.StructType):
        names = framework.structure.name_list_with_nones(spec)
        elements = [decode(v, t) for v, t in zip(value, spec, strict=True)]
        return dict(zip(names, elements, strict=True)) if any(names) else tuple(elements)
    return np.array(value, spec.dtype)


def as_dataset(batches: list) -> tf.data.Dataset:
    return functools.reduce(tf.data.Dataset.concatenate, map(tf.data.Dataset.from_tensors, batches))


def numbers(value) -> list[float]:
    if isinstance(value, np.ndarray | np.generic | int | float):
        return np.ravel(value).tolist()
    elements = value.values() if isinstance(value, Mapping) else value
    return [number for element in elements for number in numbers(element)]


def measure(state, clients: list) -> dict:
    """Makes a first call, then at least three more, for at least a second."""
    seconds: list[float] = []
    while len(seconds) < 4 or sum(seconds[1:]) < 1:
        start = time.perf_counter()
        result = program(state, clients)
        seconds.append(time.perf_counter() - start)
    warm = statistics.median(seconds[1:])
    return {"first_s": seconds[0], "warm_s": warm, "result": numbers(result)}


state, data = json.loads(path.with_suffix(".json").read_text())["calls"][0]["arg"]
state_type, data_type = (placed.member for placed in program.type_signature.parameter)
rows = []
for count in (len(data), *counts):
    clients = [decode(c, data_type) for c in itertools.islice(itertools.cycle(data), count)]
    if system != "fedplug":
        clients = list(map(as_dataset, clients))
    rows.append({"clients": count, **measure(decode(state, state_type), clients)})
print(json.dumps(rows))

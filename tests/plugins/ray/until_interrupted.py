"""Has the strategy start Ray, prints what it finds, and then has a worker press Ctrl-C."""

import concurrent.futures
import json
import os
import signal
import time

import numpy as np
import ray

import fedplug as fp

INTS = fp.FederatedType(np.int64, fp.CLIENTS)
add = fp.federated_computation(lambda values: fp.federated_sum(values), INTS)
variables, driver = dict(os.environ), os.getpid()


def total(values):
    with fp.deployment(strategy="ray", shards=1):
        return int(add(values))


def interrupt(_):
    os.kill(driver, signal.SIGINT)
    time.sleep(600)


signal.signal(signal.SIGINT, signal.default_int_handler)
# Ray must outlive the thread that first needed it.
with concurrent.futures.ThreadPoolExecutor(1) as thread:
    first = thread.submit(total, [1, 2]).result()
found = {
    "totals": [first, total([3, 4])],
    "addresses": [node["NodeManagerAddress"] for node in ray.nodes()],
    "changed": sorted(variables.items() ^ os.environ.items()),
}
try:
    total([fp.ClientReference(0, interrupt)])
except KeyboardInterrupt:
    print(json.dumps(found))

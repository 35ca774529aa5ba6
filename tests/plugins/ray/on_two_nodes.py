"""Runs on a cluster of two nodes, and prints what happened as JSON: on_two_nodes.py FOLDER."""

import functools
import json
import os
import pathlib
import socket
import sys

import numpy as np
import ray
from ray.cluster_utils import Cluster

FOLDER = pathlib.Path(sys.argv[1])
PACK = """
from fedplug.extend import Pack
pack = Pack("{name}", api=1)
@pack.kernel("T -> T")
def twice(xp, value):
    return value + value
"""


def install(folder, name, version):
    info = FOLDER / folder / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(f"[fedplug]\n{name} = {name}:pack\n")
    (info.parent / f"{name}.py").write_text(PACK.format(name=name))
    return str(info.parent)


def error_of(program, **options):
    try:
        with fp.deployment(strategy="ray", **options):
            program([1, 2])
    except Exception as error:
        return f"{type(error).__name__}: {error}"


os.environ["PYTHONPATH"] = install("workers", "outdated", "1.0")
install("driver", "absent", "1.0")
sys.path.insert(0, install("driver", "outdated", "2.0"))

import absent  # noqa: E402
import outdated  # noqa: E402

import fedplug as fp  # noqa: E402

INTS = fp.FederatedType(np.int64, fp.CLIENTS)
collect = fp.federated_computation(lambda values: fp.federated_collect(values), INTS)
found = {}

with socket.socket() as unused:
    unused.bind(("127.0.0.1", 0))
    nowhere = f"127.0.0.1:{unused.getsockname()[1]}"
    found["nowhere"] = error_of(collect, address=nowhere)

cluster = Cluster()
nodes = [cluster.add_node(include_dashboard=False), cluster.add_node()]
ids = [node.node_id for node in nodes]
where = [
    fp.ClientReference(client, lambda _: ids.index(ray.get_runtime_context().get_node_id()))
    for client in range(4)
]
with fp.deployment(strategy="ray", address=cluster.address, cpus_per_worker=1):
    found["nodes"] = list(map(int, collect(where)))
with fp.deployment(strategy="ray", cpus_per_worker=1):
    found["nodes with no address"] = list(map(int, collect(where)))
for pack in (absent, outdated):
    twice = fp.federated_computation(functools.partial(fp.federated_map, pack.twice), INTS)
    found[pack.__name__] = error_of(twice, cpus_per_worker=1)
ray.shutdown()
cluster.shutdown()
print(json.dumps(found))

"""The `ray` strategy: `composing`, with each child in a Ray actor."""

import importlib.util
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from fedplug.extend import Strategy, in_dry_run, make_strategy
from fedplug_ray.options import Options


def on_ray(
    shards: int | None = None,
    child: str | Mapping[str, Any] | Callable[[], Strategy] = "compiled",
    address: str | None = None,
    cpus_per_worker: float | None = None,
    gpus_per_worker: float = 0,
    timeout: float | None = None,
    start_timeout: float = 60,
    retries: int = 2,
) -> Strategy:
    """Runs each shard of the clients on its own long-lived worker.

    Args:
        shards: The number of workers. By default, as many as the cluster has room for.
        child: The strategy within each worker, as `composing` takes it.
        address: The cluster to join. By default, the Ray in use, or else a new local one.
        cpus_per_worker: The CPUs that each worker reserves. By default they share them all.
        gpus_per_worker: The GPUs that each worker reserves.
        timeout: The seconds that one step of a shard may take before its worker is replaced.
        start_timeout: The seconds that a worker may take to start, or to load a program.
        retries: How often a step is run again after its worker is lost.
    """
    options = Options(
        shards, address, cpus_per_worker, gpus_per_worker, timeout, start_timeout, retries
    )
    if importlib.util.find_spec("ray") is None:
        raise ModuleNotFoundError(
            "The strategy 'ray' needs Ray. Install it with `pip install 'fedplug[ray]'`.",
            name="ray",
        )
    # Not at the top, since the options above are also read where another strategy is chosen.
    from fedplug_ray import capacity, cluster
    from fedplug_ray.shard import Shard, pickled_child

    # One is made here first, so that a mistake in `child` shows before anything is started.
    sample = make_strategy("composing", shards=1, child=child)
    if in_dry_run():
        return sample
    cluster.connect(address)
    count, cores = capacity.share_out(options)
    remote, indices = pickled_child(child, cores), itertools.count()
    return make_strategy(
        "composing", shards=count, child=lambda: Shard(next(indices), remote, options, sample)
    )

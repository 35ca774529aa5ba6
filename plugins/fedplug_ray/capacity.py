"""How many workers a cluster has room for."""

from collections.abc import Mapping

import ray

from fedplug_ray.options import Options


def share_out(options: Options) -> tuple[int, int]:
    """Returns the number of workers, and the cores that each may use."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cpus, gpus = (sum(node.get(name, 0) for node in nodes) for name in ("CPU", "GPU"))
    needs = options.reserved or {"CPU": 1}
    room = sum(_room(node, needs) for node in nodes)
    count = options.shards or max(1, room)
    # Ray would wait for ever. Workers that reserve nothing can share one CPU.
    if room < (count if options.reserved else 1):
        each = " and ".join(f"{amount:g} {name}" for name, amount in needs.items())
        raise RuntimeError(
            f"Ray cannot start {count} workers with {each} each: its nodes have {cpus:g} CPU and "
            f"{gpus:g} GPU in all, which is room for {room}."
        )
    return count, max(1, int(options.reserved.get("CPU", cpus // count)))


def _room(node: Mapping[str, float], needs: Mapping[str, float]) -> int:
    return min(int(round(node.get(name, 0) / amount, 4)) for name, amount in needs.items())

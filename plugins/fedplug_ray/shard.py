"""The child that `composing` sees: the strategy in one worker."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fedplug import Type
from fedplug.extend import current_draws
from fedplug_ray import actor, cluster, wire, workers
from fedplug_ray.options import Options
from fedplug_ray.steps import Output, Step, make_step

_FIRST_WORKER = 1 << 62


def pickled_child(child: Any, cores: int) -> bytes:
    """Returns the option `child` for a worker, where `compiled` keeps to its share of cores."""
    options = {"strategy": child} if isinstance(child, str) else child
    if isinstance(options, Mapping) and options["strategy"] == "compiled":
        options = {"cores": cores, **options}
    return wire.dumps(options)


class Shard:
    """A handle is a step's output. Values that are only handed over go with their first use.

    `sample` is a strategy like the worker's, made in this process. The first shard closes it.
    """

    def __init__(self, index: int, child: bytes, options: Options, sample: Any) -> None:
        self._worker = workers.worker(index, options)
        self._index, self._child, self._options, self._sample = index, child, options, sample
        self.simulation: bool = sample.simulation

    def _step(self, method: str, *arguments: Any) -> Step:
        cluster.connect(self._options.address)  # The user may have shut Ray down.
        # A `merge` within the worker draws too. No client, nor the server, has such an index.
        draws = current_draws().at(_FIRST_WORKER + self._index)
        call = self._child, draws, method, *arguments
        return make_step(method, actor.call_child, *call, shared=method != "scatter")

    async def _run(self, method: str, *arguments: Any) -> tuple[Step, Any]:
        step = self._step(method, *arguments)
        return step, pickle.loads(await self._worker.run(step, self._options))

    async def scatter(self, values: Sequence[Any], member_type: Type) -> Output:
        return Output(self._step("scatter", values, member_type))

    async def replicate(self, value: Any, member_type: Type, count: int) -> Output:
        return Output(self._step("replicate", value, member_type, count))

    async def map(self, fn: Callable[..., Any], *clients: Output) -> Output:
        step, _ = await self._run("map", fn, *clients)
        return Output(step)

    async def fold(
        self,
        clients: Output,
        zero: Any,
        accumulate: Callable[[Any, Any], Any],
        merge: Callable[[Any, Any], Any],
    ) -> Any:
        _, total = await self._run("fold", clients, zero, accumulate, merge)
        return total

    async def gather(self, clients: Output) -> Sequence[Any]:
        _, members = await self._run("gather", clients)
        return list(members)

    async def run_stage(self, stage: Any) -> tuple[Any, Sequence[Output]]:
        step, total = await self._run("run_stage", stage)
        return total, [Output(step, index) for index in range(stage.width)]

    async def close(self) -> None:
        """Leaves the worker running, since the next deployment would only start it again."""
        self._worker.tidy()
        if self._index == 0:
            await self._sample.close()

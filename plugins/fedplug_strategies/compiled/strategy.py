"""Runs each stage's shards on a pool of threads."""

import asyncio
import collections
import concurrent.futures
import contextvars
import functools
import itertools
import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from fedplug import ir, values
from fedplug.extend import Closure, check_stop, stopping_on_exit
from fedplug_strategies.compiled.analysis import analyse
from fedplug_strategies.compiled.forecast import forecast
from fedplug_strategies.compiled.options import Options, available_cores
from fedplug_strategies.compiled.planning import plan
from fedplug_strategies.compiled.runners import Runner
from fedplug_strategies.compiled.stage import SECURE_FOLD, Stage, federated_stage, stage_over_keys
from fedplug_strategies.compiled.windows import windows
from fedplug_strategies.reference import Reference

logger = logging.getLogger("fedplug.compiled")

# With fewer clients in a call, one more call would cost more than a short first one saves.
_FEWEST_TO_LEAD = 64

# A shard's total, and its clients' kept values in batches.
_Outcome = tuple[Any, list[Sequence[Any]]]


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    """One pool serves every deployment. A forked process has none of its parent's threads."""
    return concurrent.futures.ThreadPoolExecutor(available_cores(), "fedplug-shard")


class Compiled(Reference):
    """Compiles each stage into a loop over clients. What is in no stage runs as on `reference`.

    Args:
        shards: How many groups the clients are split into. By default, one for each core.
        jit: Whether to make machine code where that is safe. By default, where it will pay.
        cores: The most cores to use. By default, all that the process may.
        lockstep: Whether a backend that can runs many clients at once, or how many: a power of 2.
            By default, it does on an accelerator.
    """

    def __init__(
        self,
        shards: int | None = None,
        jit: bool | None = None,
        cores: int | None = None,
        lockstep: bool | int | None = None,
    ) -> None:
        self._options = Options.checked(shards, jit, cores, lockstep)

    def explain(
        self, call: ir.Call, count: int | None, known: Callable[[ir.Node], Any]
    ) -> tuple[str, str]:
        """Returns how a call on the clients' values will run, and why."""
        if ir.called_uri(call) == SECURE_FOLD:
            return "vectorised or interpreted", "a secure sum is a stage of its own"
        if ir.called_uri(call) != federated_stage.uri:
            return super().explain(call, count, known)
        return forecast(call, count, known, self._options)

    async def run_stage(self, stage: Stage) -> tuple[Any, Sequence[Sequence[Any]]]:
        """Returns the merged total, and a handle to each kept value."""
        total, kept, first = stage.zero, [], True
        with stopping_on_exit():
            for window in windows(stage):
                async for partial_total, own in self._run_shards(window):
                    total = partial_total if first else stage.merge(total, partial_total)
                    kept += own
                    first = False
        spec = analyse(stage).types.kept
        return total, values.as_zipped(values.concatenate(kept, spec), len(spec)).columns

    async def tabulate(self, fn: Closure, shared: Any, keys: Sequence[Any]) -> Sequence[Any]:
        """Returns `fn(shared, key)` for each key, from one compiled loop if it can."""
        _, [results] = await self.run_stage(stage_over_keys(fn, shared, keys))
        return results

    def _run_shards(self, stage: Stage) -> AsyncIterator[_Outcome]:
        chosen = plan(stage, self._options)
        runner = chosen.make_runner()
        threads = self._options.cores if chosen.parallel and len(chosen.bounds) > 2 else 1
        shards = [
            functools.partial(
                _run_shard, runner, stage.zero, start, stop, threads > 1 and not start
            )
            for start, stop in itertools.pairwise(chosen.bounds)
        ]
        logger.debug(
            "A stage runs %d clients in %d shards, in the mode %s: %s.",
            *(stage.count, len(shards), chosen.mode, chosen.reason),
        )
        return _in_order(shards, threads)


def _run_shard(runner: Runner, total: Any, start: int, stop: int, leads: bool) -> _Outcome:
    kept: list[Sequence[Any]] = []
    while start < stop:
        check_stop()
        end = runner.batch_end(start, stop)
        if leads and not kept and end >= _FEWEST_TO_LEAD:
            end //= 4  # The other threads wait for their turn to pack, so the first is short.
        total, own = runner.run(total, start, end)
        kept.append(own)
        start = end
    return total, kept


async def _in_order(
    shards: Sequence[Callable[[], _Outcome]], threads: int
) -> AsyncIterator[_Outcome]:
    """Yields each shard's outcome. Only a few run ahead, since each holds a whole total."""
    running: collections.deque[concurrent.futures.Future[_Outcome]] = collections.deque()
    for shard in shards:
        if threads == 1:
            yield shard()
            continue
        running.append(_pool(os.getpid()).submit(contextvars.copy_context().run, shard))
        if len(running) >= threads:
            yield await asyncio.wrap_future(running.popleft())
    while running:
        yield await asyncio.wrap_future(running.popleft())

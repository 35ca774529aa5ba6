"""Workers, which outlive deployments, and outlive their processes by replacing them."""

import logging
import threading

from fedplug_ray import cluster
from fedplug_ray.options import Options
from fedplug_ray.process import LostError, Process
from fedplug_ray.steps import Step

logger = logging.getLogger("fedplug.ray")

_Reserved = tuple[tuple[str, float], ...]

_lock = threading.Lock()
_workers: dict[tuple[_Reserved, int], "Worker"] = {}


def worker(index: int, options: Options) -> "Worker":
    """Returns the worker for a shard. It has no process until it is given a step."""
    reserved = tuple(options.reserved.items())
    with _lock:
        return _workers.setdefault((reserved, index), Worker(index, reserved))


class Worker:
    """Runs a shard's steps. A new process is brought up to date by running earlier ones again."""

    def __init__(self, index: int, reserved: _Reserved) -> None:
        self._index, self._reserved = index, reserved
        self._process: Process | None = None

    async def run(self, step: Step, options: Options) -> bytes:
        """Returns the step's pickled answer, from the one attempt that reached its end."""
        losses = 0
        while True:
            process = self._live_process(options)
            try:
                return await process.run(step, options)
            except LostError as loss:
                if process.ended:  # We ended it, for the sake of another call.
                    continue
                process.kill()
                losses += 1
                problem = f"The worker for shard {self._index} {loss}"
                if losses > options.retries:
                    late = isinstance(loss.__cause__, TimeoutError)
                    raise (TimeoutError if late else RuntimeError)(
                        f"{problem}, and `retries={options.retries}` allows no more attempts."
                    ) from loss.__cause__
                logger.warning("%s. Its clients are run again.", problem)

    def tidy(self) -> None:
        """Frees the outputs that no handle leads to."""
        if self._process:
            self._process.tidy()

    def _live_process(self, options: Options) -> Process:
        cluster.connect(options.address)
        with _lock:
            if self._process is None or self._process.ended:
                self._make_room()
                self._process = Process(options)
            return self._process

    def _make_room(self) -> None:
        """Ends the idle workers that hold resources for other options, as they would for ever."""
        for other in _workers.values():
            process = other._process
            if process and not process.calls and other._reserved not in ((), self._reserved):
                process.kill()

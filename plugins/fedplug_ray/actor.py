"""What runs in a worker's process."""

import asyncio
import functools
import os
import pickle
from collections.abc import Sequence
from typing import Any

from fedplug import ir
from fedplug.extend import Code, Draws, Handle, make_strategy
from fedplug_ray import wire
from fedplug_ray.errors import Failure

# What a step sends back, and what it leaves with the worker.
Outcome = tuple[Any, Sequence[Handle]]


class Actor:
    """Runs steps, one at a time, and keeps their outputs until it is told to forget them."""

    def __init__(self, home: str | None) -> None:
        if home is not None:
            os.environ["HOME"] = home
        self._outputs: dict[int, Sequence[Handle]] = {}
        self._loop = asyncio.new_event_loop()

    def forget(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._outputs.pop(number, None)

    def run(
        self, number: int, stale: Sequence[int], call: bytes, buffers: Sequence[Any], *stored: Any
    ) -> bytes | Failure:
        """Returns the step's pickled answer. It never raises, so any error of Ray's is a loss."""

        def named(name: int | tuple[int, int]) -> Any:
            return stored[name] if isinstance(name, int) else self._outputs[name[0]][name[1]]

        self.forget(stale)
        answer = None
        try:
            # A call that was given up on, or another thread's, may have sent it already.
            if number not in self._outputs:
                operation, *arguments = wire.loads(call, named, buffers)
                answer, self._outputs[number] = self._loop.run_until_complete(operation(*arguments))
            return wire.dumps(answer)
        except Exception as error:
            return Failure.of(error)


async def load(code: Code) -> Outcome:
    """Keeps a function's code, and imports its backends, so that no step is timed for that."""
    for node in ir.walk(code.node):
        if isinstance(node, ir.Compiled):
            _ = code.plugins.backends[node.backend].backend
    return None, [code]


async def call_child(child: bytes, draws: Draws, method: str, *arguments: Any) -> Outcome:
    """Calls a method of the worker's own strategy."""
    call = getattr(_strategy(child), method)
    with draws.activate():
        if method == "run_stage":
            total, kept = await call(*arguments)
            return total, kept
        result = await call(*arguments)
    return (result, []) if method in ("fold", "gather") else (None, [result])


@functools.cache
def _strategy(child: bytes) -> Any:
    # `composing` can run a stage on any child, also one that has only the five methods.
    return make_strategy("composing", shards=1, child=pickle.loads(child))

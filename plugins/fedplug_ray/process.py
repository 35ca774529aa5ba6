"""One life of a worker: a Ray actor, and the record of what it holds."""

import asyncio
import collections
import logging
import pathlib
import threading
import weakref
from typing import Any

import ray

from fedplug.extend import check_stop
from fedplug_ray import cluster
from fedplug_ray.actor import Actor
from fedplug_ray.errors import Failure
from fedplug_ray.options import Options
from fedplug_ray.steps import Step

logger = logging.getLogger("fedplug.ray")

# How long work that nobody waits for may go on. Most is over sooner than a new worker would start.
_GRACE_SECONDS = 2
_CHECK_SECONDS = 0.2

_RemoteActor = ray.remote(Actor)


class LostError(Exception):
    """The actor died, or passed the time limit, and what it held is gone."""


class Process:
    """Starts an actor. It is `ended` once we have killed it, or Ray has been shut down."""

    def __init__(self, options: Options) -> None:
        self._session = cluster.session()
        # The Ray that we start has a temporary HOME, which a loader's paths must not see.
        home = str(pathlib.Path.home()) if cluster.is_local() else None
        reserved = options.reserved
        self._actor = _RemoteActor.options(
            num_cpus=reserved.get("CPU", 0) if reserved else None,
            num_gpus=reserved.get("GPU"),
            scheduling_strategy="SPREAD",
        ).remote(home)
        self._started = self._killed = False
        self._done: weakref.WeakSet[Step] = weakref.WeakSet()
        self._stale: collections.deque[int] = collections.deque()
        self.calls = 0

    @property
    def ended(self) -> bool:
        return self._killed or self._session != cluster.session()

    def kill(self) -> None:
        if not self.ended:
            self._killed = True
            ray.kill(self._actor)

    def tidy(self) -> None:
        """Frees the outputs that no handle leads to."""
        if self._stale and not self.ended:
            self._actor.forget.remote(self._take_stale())

    async def run(self, last: Step, options: Options) -> bytes:
        """Runs a step, after any that it needs and the actor lacks. Returns the pickled answer."""
        self.calls += 1
        try:
            if not self._started:
                await self._start(options.start_timeout)
            return await self._run(last.with_needs(self._done), options)
        except ray.exceptions.RayError as error:
            raise LostError("died") from error
        finally:
            self.calls -= 1

    async def _start(self, seconds: float) -> None:
        try:
            await _result(self._actor.forget.remote([]), seconds)
        except TimeoutError:
            self.kill()
            raise RuntimeError(
                f"A Ray worker did not start within `start_timeout`, {seconds:g} s. Other work may "
                f"hold what it needs: {ray.available_resources()} is free."
            ) from None
        except ray.exceptions.RayError as error:
            if isinstance(error, ray.exceptions.RayActorError) and not error.actor_init_failed:
                raise
            self.kill()
            raise RuntimeError(f"A Ray worker cannot start: {error}") from error
        self._started = True

    async def _run(self, steps: list[Step], options: Options) -> bytes:
        # An actor runs one caller's calls in order, so all can be sent at once.
        replies = list(map(self._send, steps))
        answer: bytes | Failure = b""
        for step, reply in zip(steps, replies, strict=True):
            seconds = options.start_timeout if step.name == "load" else options.timeout
            try:
                answer = await _result(reply, seconds)
            except TimeoutError as error:
                raise LostError(f"passed the time limit of {seconds:g} s") from error
            except asyncio.CancelledError:
                self._give_up_on(replies[-1])
                raise
            if isinstance(answer, Failure):
                break
            self._done.add(step)
            sizes = {"step": step.name, "sent": step.size, "received": len(answer)}
            logger.debug("Ran %(step)s: %(sent)d bytes sent, %(received)d received.", sizes)
        if isinstance(answer, Failure):
            raise answer.error()
        return answer

    def _send(self, step: Step) -> Any:
        weakref.finalize(step, self._stale.append, step.number).atexit = False
        return self._actor.run.remote(
            step.number, self._take_stale(), step.call, step.buffers, *step.stored
        )

    def _take_stale(self) -> list[int]:
        taken = []
        while True:
            try:
                taken.append(self._stale.popleft())
            except IndexError:
                return taken

    def _give_up_on(self, reply: Any) -> None:
        timer = threading.Timer(_GRACE_SECONDS, self.kill)
        timer.daemon = True
        timer.start()
        reply.future().add_done_callback(lambda _: timer.cancel())


async def _result(reply: Any, seconds: float | None) -> Any:
    future = asyncio.wrap_future(reply.future())
    try:
        async with asyncio.timeout(seconds):
            while not future.done():
                check_stop()  # In a notebook, this is how Ctrl-C reaches us.
                await asyncio.wait([future], timeout=_CHECK_SECONDS)
        return future.result()
    finally:
        future.cancel()

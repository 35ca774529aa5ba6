"""Gives an untrusted payload its first reading in a child process.

jaxlib's readers assume good input: damaged bytes can crash them, or keep them busy for ever. The
child serves every payload until it dies, or until this process ends and so closes its input.
"""

import atexit
import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import threading

import attrs

from fedplug import ir
from fedplug.ir.outlines import Outline, Routine

_LEAST_SECONDS, _BYTES_PER_SECOND = 5, 100_000
_LEAST_MEMORY, _MEMORY_PER_BYTE = 2**31, 64

_lock = threading.Lock()
# By the process that started it, since a fork must not share its parent's pipes.
_children: dict[int, subprocess.Popen[bytes]] = {}


def outline(payload: ir.Compiled) -> Outline:
    """Returns the payload's outline, or raises ValueError if it cannot be read."""
    with _lock:
        try:
            reply = _ask(payload)
        except BaseException:
            _stop()  # Its next reply would be to this question.
            raise
    if isinstance(reply, str):
        raise ValueError(reply)
    return {name: Routine(*fields) for name, fields in reply.items()}


def _ask(payload: ir.Compiled) -> str | dict[str, tuple[int, int, list[str]]]:
    child = _children.get(os.getpid())
    if child is None or child.poll() is not None:
        child = _start()
    assert child.stdin
    assert child.stdout
    pickle.dump(payload, child.stdin)
    child.stdin.flush()
    if not (line := child.stdout.readline()):
        raise ValueError(
            f"The {payload.backend} payload of type {payload.type_signature} is damaged: "
            "JAX crashed, or ran out of time, while reading it."
        )
    reply: str | dict[str, tuple[int, int, list[str]]] = json.loads(line)
    return reply


def _start() -> subprocess.Popen[bytes]:
    _stop()
    child = _children[os.getpid()] = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # Each of OpenBLAS's threads would take a buffer out of the child's memory.
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )
    if not (child.stdout and child.stdout.readline()):
        raise RuntimeError(
            f"`python -m {__name__}`, which checks JAX payloads, did not start. "
            "If you trust the program's author, load it with trusted=True."
        )
    return child


@atexit.register
def _stop() -> None:
    if child := _children.pop(os.getpid(), None):
        with contextlib.suppress(BrokenPipeError), child:
            child.kill()


def _serve() -> None:
    import resource  # Windows lacks it, and can still run payloads.

    from fedplug_jax import outlines

    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    print("ready", file=replies)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, ceiling))
        payload = pickle.load(sys.stdin.buffer)
        size = len(payload.content)
        if allowed == resource.RLIM_INFINITY:
            memory = _LEAST_MEMORY + _MEMORY_PER_BYTE * size
            resource.setrlimit(resource.RLIMIT_DATA, (memory, ceiling))
        # It counts processor time, and its signal ends the process even within native code.
        signal.setitimer(signal.ITIMER_PROF, _LEAST_SECONDS + size / _BYTES_PER_SECOND)
        reply: object
        try:
            reply = {name: attrs.astuple(each) for name, each in outlines.outline(payload).items()}
        except Exception as error:
            reply = f"Cannot read the {payload.backend} payload: {error}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    _serve()

"""A script that ends its parent once that has taken too much: watcher.py PROGRAM MIB SECONDS.

It imports only the standard library, so that it starts at once.
"""

import os
import select
import signal
import sys

MIB = 2**20
_POLL_SECONDS = 0.02


def _usage(process: int) -> tuple[float, float]:
    """Returns the MiB that a process holds, and the processor time that it has had."""
    with open(f"/proc/{process}/stat", "rb") as file:  # noqa: PTH123
        # The fields after its name, which proc(5) numbers from 3.
        fields = dict(enumerate(file.read().rpartition(b")")[2].split(), 3))
    ticks, pages = int(fields[14]) + int(fields[15]), int(fields[24])
    return pages * os.sysconf("SC_PAGE_SIZE") / MIB, ticks / os.sysconf("SC_CLK_TCK")


def _watch(program: str, most_mib: float, most_seconds: float) -> None:
    parent = os.getppid()
    first_mib, first_seconds = _usage(parent)
    print("watching", flush=True)
    while not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        mib, seconds = _usage(parent)
        if mib - first_mib > most_mib:
            limit = f"{most_mib:,.0f} MiB of memory"
        elif seconds - first_seconds > most_seconds:
            limit = f"{most_seconds:,.0f} s of processor time"
        else:
            continue
        try:
            print(
                f"error: Compiling {program} takes more than {limit}, which is the limit for a "
                "file of its size. If you trust its author, give --trusted.",
                file=sys.stderr,
                flush=True,
            )
        finally:
            os.kill(parent, signal.SIGHUP)
        return


if __name__ == "__main__":
    _watch(sys.argv[1], *map(float, sys.argv[2:]))

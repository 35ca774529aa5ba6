"""Loads, prints and compiles mutated program files, and counts what becomes of them.

A worker does this under caps on memory and processor time, and is replaced if it dies. Each file at
fault is kept, and makes the command fail.
"""

import argparse
import collections
import multiprocessing
import os
import pathlib
import random
import resource
import signal
import sys
import tempfile
import traceback
from multiprocessing.connection import Connection

_MOST_SECONDS, _MOST_MEMORY = 15, 6 * 2**30
_FAULT = "FAULT"


def _run(path: pathlib.Path, original: pathlib.Path) -> str:
    """Calls a mutant on its original's first argument."""
    import fedplug as fp
    from tests.conformance.check import REFUSALS, calls_of, decode

    parameter = fp.load(original).type_signature.parameter
    call = {"num_clients": 1}
    if original.with_suffix(".json").exists():
        call = calls_of(original.with_suffix(".json"))[0]
    arguments = [decode(call["arg"], parameter)] if parameter and "arg" in call else []
    try:
        with fp.deployment(num_clients=call["num_clients"]):
            fp.load(path)(*arguments)
    except REFUSALS:
        return "run: refused, or failed with an error"
    return "run: gave a result"


def _work(options: argparse.Namespace, first: int, pipe: Connection) -> None:
    os.dup2(os.open(options.keep / "worker.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    from fuzz.mutations import mutate_program
    from fuzz.targets import PROGRAMS, TARGETS

    path = options.keep / "mutant.pb"
    for number in range(first, options.count):
        chance = random.Random(f"{options.seed}/{number}")
        original = chance.choice([each for each in PROGRAMS if each.match(options.only)])
        content = mutant = original.read_bytes()
        while mutant == content:
            mutant = mutate_program(content, chance)
        path.write_bytes(mutant)
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        try:
            pipe.send((number, "loading or compiling", None))
            pipe.send((number, "", outcome := TARGETS["program"].read(path)))
            if options.run and outcome != "refused":
                pipe.send((number, "running", None))
                pipe.send((number, "", _run(path, original)))
        except Exception as error:
            path.rename(options.keep / f"{number}.pb")
            (options.keep / f"{number}.txt").write_text(traceback.format_exc())
            pipe.send((number, "", f"{_FAULT}: {type(error).__name__}"))
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="*", help="a pattern for the originals' names")
    parser.add_argument("--run", action="store_true", help="also call each program that loads")
    options = parser.parse_args()
    options.keep = pathlib.Path(tempfile.mkdtemp(prefix="fedplug-fuzz-"))
    print(f"Files at fault go to {options.keep}", flush=True)
    counts, number = collections.Counter(), 0
    while number < options.count:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.Process(target=_work, args=(options, number, theirs), daemon=True)
        worker.start()
        theirs.close()
        stage = ""
        try:
            while True:
                number, stage, outcome = ours.recv()
                counts.update([outcome] if outcome else [])
        except EOFError:
            worker.join()
        if worker.exitcode and not stage:
            sys.exit(f"The harness failed: see {options.keep / 'worker.log'}.")
        if worker.exitcode:
            (options.keep / "mutant.pb").rename(options.keep / f"{number}.pb")
            death = "hang" if worker.exitcode == -signal.SIGPROF else "crash"
            counts[f"{_FAULT}: {death} in {stage}"] += 1
        number += 1
    for outcome, count in sorted(counts.items()):
        print(f"{count:>7,}  {outcome}")
    sys.exit(any(outcome.startswith(_FAULT) for outcome in counts))


if __name__ == "__main__":
    main()

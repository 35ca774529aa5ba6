"""Shows how the cost of handling a program grows with its length.

    python benchmarks/scaling.py [--sizes 1000 10000] [--repeats 3] [--shape flat]

Growth is the time for each map at the larger size over that at the smaller: 1 is linear, and
10 is quadratic at the default sizes. It is measured with the garbage collector off, and first runs
with it on. The exit status is 1 if anything is over its limit.
"""

import argparse
import gc
import pathlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import fedplug as fp
from fedplug import ir
from fedplug.ir.diagrams import mermaid
from fedplug.ir.layout import indented

MOST_GROWTH = 2.5
FIRST_RUN_MAPS, FIRST_RUN_SECONDS = 1_000, 1.4
# Times under this are mostly noise, so their ratios say nothing.
SHORTEST_SECONDS = 0.005
NUMBERS = fp.parse_type("{int32}@CLIENTS")

increment = fp.federated_computation(lambda x: x + 1, NUMBERS.member)


def flat(maps: int, step: fp.Computation = increment) -> fp.Computation:
    """One body, with a local for each map."""

    def chain(value: fp.Value) -> fp.Value:
        for _ in range(maps):
            value = fp.federated_map(step, value)
        return value

    return fp.federated_computation(chain, NUMBERS)


def nested(maps: int) -> fp.Computation:
    """Each map is in a computation of its own, which calls the one before."""

    def around(inner: Callable[[Any], Any]) -> fp.Computation:
        return fp.federated_computation(lambda x: fp.federated_map(increment, inner(x)), NUMBERS)

    chain = around(lambda x: x)
    for _ in range(maps - 1):
        chain = around(chain)
    return chain


def expression(maps: int) -> fp.Computation:
    """Each map is the argument of the next. Tracing never gives this, so it is built as IR."""
    node: ir.Node = ir.Reference("x", NUMBERS)
    for _ in range(maps):
        node = fp.extend.call_intrinsic("federated_map", ir.Struct([increment.ir, node]))
    return fp.Computation.from_ir(ir.Lambda("x", NUMBERS, node))


def summed(chain: fp.Computation) -> fp.Computation:
    return fp.federated_computation(lambda x: fp.federated_sum(chain(x)), NUMBERS)


SHAPES: dict[str, Callable[[int], fp.Computation]] = {
    "flat": flat,
    "nested": nested,
    "expression": expression,
}


def operations(
    trace: Callable[[], fp.Computation], path: pathlib.Path
) -> Iterator[tuple[str, Callable[[], object]]]:
    program, twin = trace(), trace()
    yield "tracing", trace
    for name in sorted(fp.extend.registry().passes):
        if name == "split-by-intrinsic":  # It needs unique names, and a call to cut at.
            node = ir.uniquify_names(summed(program).ir)
            yield name, partial(fp.run_passes, node, name, uris="federated_sum")
        else:
            yield name, partial(fp.run_passes, program.ir, name)
    yield "printing, compact", partial(str, program.ir)
    yield "printing, indented", partial(indented, program.ir)
    yield "printing, Mermaid", partial(mermaid, program.ir)
    yield "comparing", partial(ir.trees_equal, program.ir, twin.ir)
    yield "saving", partial(fp.save, program, path)
    yield "loading", partial(fp.load, path)


def seconds(operation: Callable[[], object]) -> float:
    """Processor time, which other work on the machine disturbs less than it does wall time."""
    # As in `timeit`: only the larger size would be charged for sweeping all that is imported.
    gc.disable()
    try:
        start = time.process_time()
        operation()
        return time.process_time() - start
    finally:
        gc.enable()


def growth(shape: str, sizes: list[int], repeats: int, folder: pathlib.Path) -> bool:
    print(f"\n{shape:<28}{sizes[0]:>10,}{sizes[1]:>10,}{'growth':>9}")
    for _, operation in operations(partial(SHAPES[shape], 2), folder / "warm.pb"):
        operation()  # Imports must not be counted against the smaller size.
    small, large = (operations(partial(SHAPES[shape], n), folder / f"{n}.pb") for n in sizes)
    linear = True
    for (name, short), (_, long) in zip(small, large, strict=True):
        times = [(seconds(short), seconds(long)) for _ in range(repeats)]
        first, second = map(min, zip(*times, strict=True))
        ratio = (second / sizes[1]) / (max(first, 1e-9) / sizes[0])
        slow = ratio > MOST_GROWTH and second > SHORTEST_SECONDS
        linear &= not slow
        verdict = "  NOT LINEAR" if slow else ""
        print(f"{name:<28}{first:>9.3f}s{second:>9.3f}s{ratio:>9.2f}{verdict}", flush=True)
    return linear


def first_run(label: str, step: fp.Computation) -> bool:
    start, busy = time.perf_counter(), time.process_time()
    total = summed(flat(FIRST_RUN_MAPS, step))([1, 2, 3])
    elapsed, busy = time.perf_counter() - start, time.process_time() - busy
    if total != 6 + 3 * FIRST_RUN_MAPS:
        raise AssertionError(f"The chain gave {total}.")
    print(
        f"Tracing and first running {FIRST_RUN_MAPS:,} maps of {label}: {elapsed:.2f} s "
        f"({busy:.2f} s of processor time; limit {FIRST_RUN_SECONDS} s)"
    )
    return elapsed < FIRST_RUN_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description="Times programs of two lengths.")
    parser.add_argument("--sizes", type=int, nargs=2, default=[1_000, 10_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    options = parser.parse_args()
    # First, while the collector has no long programs to walk, as in a user's process.
    passed = [first_run("a kernel", increment)]
    payload = fp.tensorflow.computation(lambda x: x + 1, NUMBERS.member)
    passed.append(first_run("a TensorFlow computation", payload))
    with tempfile.TemporaryDirectory() as folder:
        for shape in options.shape or SHAPES:
            passed.append(growth(shape, options.sizes, options.repeats, pathlib.Path(folder)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Times FedAvg on fedplug and on its peers, and writes the table and the chart in docs/.

The systems take turns, and each turn is a fresh process. A workload's results replace its
earlier ones in the results file, and the table and the chart show all that the file holds.
"""

import argparse
import json
import os
import pathlib
import statistics
import sys

import launching
import reporting
import workloads

DOCS = pathlib.Path(__file__).parents[2] / "docs"
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")

SYSTEMS = ("fedplug", "fedplug-learning", "fedjax", "pfl", "tff")
OTHERS = ("fedplug-tfdata", "fedplug-learning-tfdata", "fedplug-jax", "fedplug-ray", "flower")

# The same arithmetic in another order gives nearly the same loss. FedJAX shuffles and pads its
# batches, and Flower samples its own cohorts.
TOLERANCE = 0.02
WIDER_TOLERANCES = {"fedjax": 0.1, "flower": 0.1}


def measure(workload: str, systems: list[str], repeats: int) -> reporting.Runs:
    runs: reporting.Runs = {system: [] for system in systems}
    for _ in range(repeats):
        for system in runs:
            runs[system].append(launching.run(system, workload))
            print(workload, system, json.dumps(runs[system][-1]), file=sys.stderr)
    return runs


def disagreements(workload: str, runs: reporting.Runs) -> list[str]:
    """Describes each run whose loss is too far from that of the first system."""
    first = next(iter(runs))
    expected = statistics.median(run["loss"] for run in runs[first])
    return [
        f"On {workload}, the loss of {system} is {run['loss']}, and that of {first} is {expected}."
        for system in runs
        for run in runs[system]
        # Written so that a NaN disagrees.
        if not abs(run["loss"] / expected - 1) <= WIDER_TOLERANCES.get(system, TOLERANCE)
    ]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        default=list(workloads.WORKLOADS),
        help=f"of {', '.join(workloads.WORKLOADS)}; fields may follow, as in cnn:cohort=3",
    )
    parser.add_argument(
        "--systems",
        nargs="+",
        choices=SYSTEMS + OTHERS,
        default=SYSTEMS,
        metavar="SYSTEM",
        help=f"by default {', '.join(SYSTEMS)}; there are also {', '.join(OTHERS)}",
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--results", type=pathlib.Path, default=CACHE / "fedplug-fedavg.json")
    parser.add_argument("--docs", type=pathlib.Path, default=DOCS, help="the folder of speed.md")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--redraw", action="store_true", help="run nothing, and use the results")
    action.add_argument("--print", action="store_true", help="print the table, and write no file")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1.")
    if all(map(reporting.is_ours, options.systems)):
        parser.error("--systems needs a peer. To time one system alone, use the script `run`.")
    if options.redraw and not options.results.exists():
        parser.error(f"{options.results} does not exist. Run without --redraw first.")
    for name in options.workloads:
        workloads.named(name)
    return options


def main() -> None:
    options = parse()
    results = {}
    if not options.print and options.results.exists():
        results = json.loads(options.results.read_text())
    for workload in [] if options.redraw else options.workloads:
        results[workload] = measure(workload, options.systems, options.repeats)
        if not options.print:
            options.results.parent.mkdir(parents=True, exist_ok=True)
            options.results.write_text(json.dumps(results, indent=1))
    table = reporting.table(results)
    print(table)
    if faults := [line for name, runs in results.items() for line in disagreements(name, runs)]:
        sys.exit("\n".join(faults))
    if not options.print:
        reporting.insert(table, options.docs / "speed.md")
        reporting.draw(results, options.docs / "speed.png")


if __name__ == "__main__":
    main()

"""Times FedAvg on fedplug and on its peers, interleaved, and prints a table of medians."""

import argparse
import json
import os
import pathlib
import statistics
import subprocess
import sys

RUN = pathlib.Path(__file__).with_name("run")
# FedJAX shuffles and pads its batches, and Flower samples its own cohorts. Only the others do
# exactly the same arithmetic.
SAME_WORK = ("pfl", "tff")


def run(system: str, workload: str) -> dict[str, float]:
    environment = {**os.environ, "PYTHON": sys.executable}
    return json.loads(subprocess.check_output([RUN, system, workload], env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["silo", "device", "cnn"])
    parser.add_argument("--peers", nargs="+", default=["fedjax", "pfl", "tff"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ray", action="store_true", help="run fedplug on two Ray workers")
    options = parser.parse_args()
    fedplug = "fedplug-ray" if options.ray else "fedplug"
    systems = [fedplug, *options.peers]
    print("| Workload | System | Round (s) | Times fedplug's | First round (s) | Peak MB | Loss |")
    print("|---|---|---|---|---|---|---|")
    for workload in options.workloads:
        runs = [{name: run(name, workload) for name in systems} for _ in range(options.repeats)]
        ours = runs[0][fedplug]
        for name in systems:
            median = {key: statistics.median(r[name][key] for r in runs) for key in ours}
            ratio = statistics.median(r[name]["round_s"] / r[fedplug]["round_s"] for r in runs)
            print(
                f"| `{workload}` | {name} | {median['round_s']:.3f} | {ratio:.1f} "
                f"| {median['first_round_s']:.1f} | {median['peak_mb']:.0f} "
                f"| {median['loss']:.4f} |",
                flush=True,
            )
            if name in SAME_WORK and abs(median["loss"] / ours["loss"] - 1) > 0.02:
                sys.exit(f"The loss of {name} differs from fedplug's by more than 2%.")


if __name__ == "__main__":
    main()

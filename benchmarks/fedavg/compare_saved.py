"""Times the training rounds that TFF saved as conformance cases, on fedplug and on TFF.

Each program gets a fresh process, so its first row's first call includes all compiling.
It fails if the systems' results differ.
"""

import argparse
import pathlib
import statistics
import sys

import launching
import numpy as np

PATTERNS = ("fedavg_*_next.pb", "fedsgd_*_next.pb")
SYSTEMS = ("fedplug", "fedplug-tfdata", "tff")


def milliseconds(turns: tuple[str, ...], rows: tuple[dict, ...], key: str) -> dict[str, float]:
    """Returns each system's median over its turns."""
    times = list(zip(turns, (1000 * row[key] for row in rows), strict=True))
    return {system: statistics.median(t for s, t in times if s == system) for system in SYSTEMS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help=f"holds {' or '.join(PATTERNS)}")
    parser.add_argument(
        "--clients", type=int, nargs="*", default=[30], help="cohort sizes after the case's own"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    paths = [path for pattern in PATTERNS for path in sorted(options.folder.glob(pattern))]
    if not paths:
        parser.error(f"{options.folder} has no {' or '.join(PATTERNS)}.")
    print("| Program | Clients | System | Warm call (ms) | Speed, against TFF | First call (ms) |")
    print("|---|---|---|---|---|---|")
    for path in paths:
        turns = SYSTEMS * options.repeats
        runs = [launching.run(system, path, *options.clients) for system in turns]
        for rows in zip(*runs, strict=True):
            warm, first = (milliseconds(turns, rows, key) for key in ("warm_s", "first_s"))
            for system in SYSTEMS:
                print(
                    f"| `{path.stem}` | {rows[0]['clients']} | {system} | {warm[system]:.1f} "
                    f"| {warm['tff'] / warm[system]:.2f} | {first[system]:.0f} |",
                    flush=True,
                )
            if not all(np.allclose(row["result"], rows[0]["result"], 1e-4, 1e-5) for row in rows):
                sys.exit(f"The results of {path.name} differ between fedplug and TFF.")


if __name__ == "__main__":
    main()

"""Times each feature beside a baseline, and prints a Markdown table with the worst ratio first.

Run it as `python benchmarks/sweep [PATTERN]`. It needs the extras `jax` and `ray`.
"""

import argparse
import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/fedplug-robust/src"))

# Importing a module of cases registers them.
import calls  # noqa: F401
import commands  # noqa: F401
import fedplug_robust
import rounds  # noqa: F401
from sizes import SIZES
from timing import CASES

import fedplug as fp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", type=re.compile, help="searched for in 'CASE SIZE'"
    )
    pattern = parser.parse_args().pattern
    chosen = [
        (case, size)
        for size in SIZES
        for case in CASES.values()
        if case.baseline and size.name in case.sizes and pattern.search(f"{case.name} {size.name}")
    ]
    if not chosen:
        parser.error(f"nothing matches. The cases are: {'; '.join(CASES)}.")
    rows = []
    robust = fp.testing.plugins(fedplug_robust.pack)
    with robust, tempfile.TemporaryDirectory() as folder, chdir(folder):
        for number, (case, size) in enumerate(chosen, 1):
            # The baseline is timed again for each row, since a machine's speed drifts.
            own, base = case.measure(size), CASES[case.baseline].measure(size)
            rows.append((own.warm / base.warm, case, size, own, base))
            done = f"{case.name}, {size.name}: {own.warm * 1000:.2f} ms, ratio {rows[-1][0]:.2f}"
            print(f"{number}/{len(chosen)} {done}", file=sys.stderr)
    print("| Ratio | Case | Size | Warm (ms) | First (ms) | Baseline | Warm (ms) |")
    print("|---|---|---|---|---|---|---|")
    for ratio, case, size, own, base in sorted(rows, key=lambda row: -row[0]):
        print(
            f"| {ratio:.2f} | {case.name} | {size.name} | {own.warm * 1000:.2f} "
            f"| {own.first * 1000:.0f} | {case.baseline} | {base.warm * 1000:.2f} |"
        )
    print()
    for size in SIZES:
        print(f"- {size}")


if __name__ == "__main__":
    main()

"""The table and the chart of a comparison."""

import pathlib
import statistics
import sys

from matplotlib.figure import Figure

Runs = dict[str, list[dict[str, float]]]  # For each system, the figures of each repeat.
Results = dict[str, Runs]  # For each workload.

BEGIN, END = "<!-- begin compare.py -->", "<!-- end compare.py -->"


def is_ours(system: str) -> bool:
    return system.startswith("fedplug")


def medians(runs: Runs) -> dict[str, dict[str, float]]:
    """Returns each system's medians. Its `speed` is the fastest peer's round over its own."""
    rows = {
        system: {key: statistics.median(run[key] for run in repeats) for key in repeats[0]}
        for system, repeats in runs.items()
    }
    fastest = min(row["round_s"] for system, row in rows.items() if not is_ours(system))
    return {system: {**row, "speed": fastest / row["round_s"]} for system, row in rows.items()}


def table(results: Results) -> str:
    lines = [
        "| Workload | System | Round (s) | Speed, against the fastest peer | First round (s) "
        "| Peak MB | Loss |",
        "|---|---|---|---|---|---|---|",
    ]
    lines += [
        f"| `{workload}` | {system} | {row['round_s']:.3f} | {row['speed']:.2f} "
        f"| {row['first_round_s']:.1f} | {row['peak_mb']:.0f} | {row['loss']:.4f} |"
        for workload, runs in results.items()
        for system, row in medians(runs).items()
    ]
    return "\n".join(lines)


def insert(text: str, page: pathlib.Path) -> None:
    """Replaces what stands between the page's two markers."""
    before, _, rest = page.read_text().partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        sys.exit(f"{page} needs the lines {BEGIN} and {END}. Add them, and run with --redraw.")
    page.write_text(f"{before}{BEGIN}\n\n{text}\n\n{END}{after}")


def draw(results: Results, path: pathlib.Path) -> None:
    """Draws a bar for each system's speed, with a panel for each workload."""
    panels = {workload: medians(runs) for workload, runs in results.items()}
    systems = max(map(len, panels.values()))
    figure = Figure(figsize=(2 + 1.5 * len(panels), 0.9 + 0.24 * systems), layout="constrained")
    [axes] = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
    for panel, (workload, rows) in zip(axes, panels.items(), strict=True):
        bars = panel.barh(
            list(rows),
            [row["speed"] for row in rows.values()],
            color=["tab:blue" if is_ours(system) else "0.65" for system in rows],
        )
        panel.bar_label(bars, fmt="%.2f", padding=3, fontsize=9)
        panel.set_title(workload, loc="left", fontsize=10, fontweight="bold")
        panel.margins(x=0.35)
        panel.set_xticks([])
        panel.tick_params(labelsize=9, length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    axes[0].invert_yaxis()
    figure.supxlabel("Speed of a warm round of FedAvg (the fastest peer is 1)", fontsize=10)
    figure.savefig(path, dpi=120)

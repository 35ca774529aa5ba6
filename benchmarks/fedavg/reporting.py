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
    heights = [len(rows) + 1 for rows in panels.values()]
    figure = Figure(figsize=(7.5, 0.7 + 0.22 * sum(heights)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (workload, rows) in zip(axes, panels.items(), strict=True):
        panel.axvline(1, color="0.8", linewidth=0.8, zorder=0)
        bars = panel.barh(
            list(rows),
            [row["speed"] for row in rows.values()],
            color=["tab:blue" if is_ours(system) else "0.65" for system in rows],
        )
        labels = [f"{row['speed']:.2f} ({row['round_s']:.3f} s)" for row in rows.values()]
        texts = panel.bar_label(bars, labels, padding=4, fontsize=8)
        for text in texts:
            text.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 1})
        panel.set_title(workload, loc="left", fontsize=10, fontweight="bold")
        panel.invert_yaxis()
        panel.margins(x=0.2)
        panel.tick_params(labelsize=9, length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    axes[-1].set_xlabel("Speed of a warm round of FedAvg (the fastest peer is 1; longer is faster)")
    figure.savefig(path, dpi=120)

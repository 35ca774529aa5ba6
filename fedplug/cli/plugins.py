"""`fedplug plugins`."""

import json
import shutil
import textwrap
import warnings
from typing import Annotated, Any

from typer import Option

from fedplug.cli.health import problems
from fedplug.cli.inventory import inventory
from fedplug.extend.quiet import quiet_start, stdout_to_stderr
from fedplug.registry import Registry, registry
from fedplug.registry.hooks import KINDS


def plugins(
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    check: Annotated[
        bool, Option("--check", help="Import everything, and fail if anything is wrong.")
    ] = False,
) -> None:
    """List the installed plugins, and how each intrinsic resolves on each strategy."""
    # The output itself says which plugins are broken.
    with stdout_to_stderr(), warnings.catch_warnings(action="ignore"):
        view = registry()
        report = inventory(view)
        if check:
            with quiet_start():
                report["problems"] = problems(view)
    found = report.get("problems")
    if as_json:
        print(json.dumps(report, indent=2))
    elif check:
        print(*found or [f"No problems in {len(view.plugins)} plugins."], sep="\n")
    else:
        _print_plugins(view, report["plugins"])
        _print_resolution(view, report["resolution"])
    if found:
        raise ValueError(f"The check found {len(found)} problem{'s' * (len(found) > 1)}.")


def _print_plugins(view: Registry, entries: list[dict[str, Any]]) -> None:
    wrapper = textwrap.TextWrapper(
        max(shutil.get_terminal_size().columns, 60),
        subsequent_indent=" " * 19,
        break_long_words=False,
        break_on_hyphens=False,
    )
    for plugin, entry in zip(view.plugins, entries, strict=True):
        print(plugin, *(["[disabled]"] if entry["disabled"] else []))
        rows = {kind: ", ".join(entry[kind]) for kind in KINDS} | {"broken": entry["error"]}
        for label, text in rows.items():
            if text:
                print(wrapper.fill(f"  {label:<17}{text}"))


def _print_resolution(view: Registry, resolution: dict[str, dict[str, Any]]) -> None:
    rows = [["intrinsic", *sorted(view.strategies)]]
    for uri, cells in resolution.items():
        # A plugin is named only where it runs an intrinsic that is not its own.
        usual = {None, *(plugin.name for plugin, _ in view.intrinsics.claims(uri))}
        rows.append([uri])
        for cell in cells.values():
            rows[-1].append(cell["how"] + f" ({cell['plugin']})" * (cell["plugin"] not in usual))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())

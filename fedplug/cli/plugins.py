"""`fedplug plugins`."""

import shutil
import textwrap

from fedplug.registry import registry


def plugins() -> None:
    """List the installed plugins, and the names that each one owns."""
    view, width = registry(), shutil.get_terminal_size().columns
    for plugin in view.plugins:
        print(plugin, *(["[disabled]"] if view.disables(plugin) else []))
        rows = {kind: [record.name for record in found] for kind, found in plugin.records.items()}
        for label, items in {**rows, "broken": [plugin.error] if plugin.error else []}.items():
            if items:
                text = textwrap.fill(
                    ", ".join(sorted(items)),
                    max(width, 60),
                    initial_indent=f"  {label:<17}",
                    subsequent_indent=" " * 19,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                print(text)

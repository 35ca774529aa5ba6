"""The commands that the kernel has. A plugin's command cannot take one of these names."""

from fedplug.registry.records import Command

BUILT_IN = {
    name: Command(name, f"fedplug.cli.{name}:{name}", summary)
    for name, summary in {
        "run": "Run a program, and print its result as JSON.",
        "show": "Print a program.",
        "opt": "Run passes on a program.",
        "explain": "Say how a program would run, and why.",
        "plugins": "List the installed plugins, and the names that each one owns.",
        "new": "Write a new pack.",
    }.items()
}

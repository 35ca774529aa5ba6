"""The `fedplug` command. Plugins add subcommands to it."""

import os
import sys
from collections.abc import Sequence

import typer

from fedplug.cli.plugins import plugins
from fedplug.registry import registry

__all__ = ["main"]

# What bad input raises. Anything else is a fault of ours, and keeps its traceback.
_REFUSALS = (ValueError, TypeError, OSError, OverflowError, NotImplementedError, MemoryError)


def _application(wanted: str | None) -> typer.Typer:
    application = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    application.callback(help="Federated computation, built from plugins.")(lambda: None)
    application.command()(plugins)
    commands = registry().commands
    for name in commands:
        # Only the command that runs is imported.
        if name == wanted:
            application.command(name)(commands[name].load())
        else:
            application.command(name, help=commands.claims(name)[0][1].summary)(lambda: None)
    return application


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status. Bad input gets one line on standard error."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        status = _application(arguments[0])(arguments, prog_name="fedplug", standalone_mode=False)
    except typer.TyperException as error:
        return _refuse(error.format_message(), status=2)
    except _REFUSALS as error:
        if os.environ.get("FEDPLUG_TRACEBACK"):
            raise
        return _refuse(" ".join([str(error), *getattr(error, "__notes__", ())]), status=1)
    return status if isinstance(status, int) else 0


def _refuse(message: str, status: int) -> int:
    print("error:", *message.split(), file=sys.stderr)
    return status

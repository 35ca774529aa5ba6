"""The `fedplug` command. Plugins add subcommands to it."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from fedplug.cli.builtin import BUILT_IN
from fedplug.executors.errors import PayloadError
from fedplug.ir.printing import printable
from fedplug.registry import registry
from fedplug.support.naming import with_notes
from fedplug.support.version import installed_version

__all__ = ["main"]

# What bad input raises. The message of anything else may make no sense without its class.
_REFUSALS = (
    ValueError,
    TypeError,
    OSError,
    OverflowError,
    NotImplementedError,
    ImportError,
    PayloadError,
)


def _common_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Federated computation, built from plugins."""
    if version:
        print("fedplug", installed_version())
        raise typer.Exit


def _application(wanted: str) -> typer.Typer:
    application = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    application.callback(invoke_without_command=True)(_common_options)
    if wanted in BUILT_IN:
        application.command(wanted)(BUILT_IN[wanted].load())
    elif wanted.startswith("-"):
        commands = registry().commands
        added = {name: commands.claims(name)[0][1] for name in commands if name not in BUILT_IN}
        for name, command in {**BUILT_IN, **added}.items():
            # Only the command that runs is imported.
            application.command(name, help=command.summary)(lambda: None)
    elif wanted in registry().commands:
        application.command(wanted)(registry().commands[wanted].load())
    else:
        raise ValueError(registry().commands.why_missing(wanted, BUILT_IN))
    return application


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status. A failure gets one line on standard error."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", str(message))
            application = _application(arguments[0])
            status = application(arguments, prog_name="fedplug", standalone_mode=False)
    except typer.TyperException as error:
        return _refuse(error.format_message(), status=2)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        if os.environ.get("FEDPLUG_TRACEBACK"):
            raise
        message = with_notes(error)
        if not isinstance(error, _REFUSALS):
            message = f"{type(error).__name__}: {message} (FEDPLUG_TRACEBACK=1 shows where.)"
        return _refuse(message, status=1)
    return status if isinstance(status, int) else 0


def _refuse(message: str, status: int) -> int:
    _say("error", message)
    return status


def _say(label: str, message: str) -> None:
    print(f"{label}:", *map(printable, message.split()), file=sys.stderr)

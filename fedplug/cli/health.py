"""Finds what is wrong with the installed plugins and the settings, before a call meets it."""

import contextlib
from collections.abc import Iterator

from fedplug.cli.builtin import BUILT_IN
from fedplug.compiler.passes import pipeline
from fedplug.registry import Registry, registry
from fedplug.registry.hooks import KINDS
from fedplug.registry.records import (
    Command,
    Export,
    Implementation,
    Named,
    StrategyFactory,
)
from fedplug.runtime.deployments import check_settings
from fedplug.runtime.strategies import check_option_values
from fedplug.settings import current_settings, using_settings
from fedplug.support.naming import with_notes


def problems(view: Registry) -> list[str]:
    """Returns a sentence or two on each problem. It imports every lazy target."""
    found = [p.complaint for p in view.plugins if p.error and not view.disables(p)]
    for kind in KINDS:
        table = getattr(view, kind)
        for name in table:
            with _noting(found):
                table.owner(name)
            for plugin, record in table.claims(name):
                if not view.disables(plugin):
                    with _noting(found, f"The {table.noun} {name!r} of {plugin}: "):
                        _check_record(record, view)
    settings = current_settings()
    for profile in (None, *settings.file.profiles):
        chosen = settings.updated(profile=profile)
        with _noting(found), using_settings(chosen):
            check_option_values(check_settings(chosen, registry()), chosen.options)
    return list(dict.fromkeys(found))


@contextlib.contextmanager
def _noting(found: list[str], subject: str = "") -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
        found.append(subject + kind + with_notes(error))


def _check_record(record: object, view: Registry) -> None:
    if isinstance(record, Named) and not callable(record.load()) and type(record) is not Export:
        raise ValueError(f"Its target, {record.target!r}, cannot be called.")
    match record:
        case Implementation(uri=uri, strategy=strategy):
            _check_registered(view, "intrinsics", uri)
            if strategy is not None:
                _check_registered(view, "strategies", strategy)
        case StrategyFactory(name=name) if len(view.strategies.contenders(name)) == 1:
            pipeline(view.under(name), ())
        case Command(name=name) if name in BUILT_IN:
            raise ValueError("A built-in command has that name, and hides it.")


def _check_registered(view: Registry, kind: str, name: str) -> None:
    """What a deployment has disabled is no fault of the plugin that refers to it."""
    if not any(record.name == name for p in view.plugins for record in p.records.get(kind, ())):
        raise ValueError(getattr(view, kind).why_missing(name))

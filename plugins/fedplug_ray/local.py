"""Starts a Ray on this machine that reaches for no outside address."""

import atexit
import concurrent.futures
import contextlib
import os
import pathlib
import queue
import secrets
import site
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

import ray
from ray._private import ray_constants, worker

_TOKEN = pathlib.Path(".ray", "auth_token")


def start(**settings: Any) -> None:
    """Starts Ray, with these arguments of `ray.init`, until this process exits."""
    home = tempfile.TemporaryDirectory(prefix="fedplug-ray-")
    started: concurrent.futures.Future[None] = concurrent.futures.Future()

    def keep() -> None:
        try:
            with _confined(pathlib.Path(home.name)):
                # With no address at all, Ray joins whichever cluster was last recorded.
                ray.init("local", include_dashboard=False, **settings)
            # One node needs no autoscaler, and Ray would wait a second for it at exit.
            worker._global_node.kill_monitor(check_alive=False)
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result(None)
        # Linux kills Ray's processes when the thread that started them ends, as a caller's may.
        queue.SimpleQueue[None]().get()

    def stop(process: int) -> None:
        if process == os.getpid():
            ray.shutdown(wait_for_processes=True)
            home.cleanup()

    threading.Thread(target=keep, name="fedplug-ray", daemon=True).start()
    atexit.register(stop, os.getpid())
    try:
        started.result()
    finally:
        # Even after Ctrl-C, the caller must not go on with our variables and half a Ray.
        concurrent.futures.wait([started])


@contextlib.contextmanager
def _confined(home: pathlib.Path) -> Iterator[None]:
    """Within a block, Ray starts processes on loopback, which ask no cloud where they are."""
    # Without this file it queries metadata addresses, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    _lend_token(home)
    variables = {
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        # By default its workers yield to every other process, and crawl on a busy machine.
        "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112
        "HOME": str(home),
        # Packages that were installed with `--user` are otherwise looked for under HOME.
        "PYTHONUSERBASE": site.getuserbase(),
    }
    # This process read the first variable when Ray was imported.
    clustered, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        with variables_for_init(**variables):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = clustered


@contextlib.contextmanager
def variables_for_init(**variables: str) -> Iterator[None]:
    """Sets variables within a block, and afterwards also undoes what `ray.init` sets."""
    before = {name: os.environ.get(name) for name in (*variables, "PYTHONBREAKPOINT")}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _lend_token(home: pathlib.Path) -> None:
    """Gives `home` the user's token: this process keeps the first it reads, for any later Ray."""
    own, lent = pathlib.Path.home() / _TOKEN, home / _TOKEN
    token = secrets.token_hex(32)
    # Ray would make a missing one in the same place, and print that it had.
    with contextlib.suppress(OSError):
        if not own.exists():
            _write_secret(own, token)
        token = own.read_text()
    _write_secret(lent, token)


def _write_secret(path: pathlib.Path, text: str) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    path.touch(0o600)
    path.write_text(text)

"""Finds the Ray to run on: the one in use, one at an address, or a new local one."""

import contextlib
import ipaddress
import logging
import socket
import threading
from typing import Any

import ray

from fedplug_ray import local

_ANSWER_SECONDS = 5
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}

_connecting = threading.Lock()
# The sessions that we began, and the address that each was given.
_ours: dict[str | None, str | None] = {}


def session() -> str | None:
    """Names this process's connection to Ray. Actors and objects do not outlive it."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return f"{context.get_node_id()}/{context.get_job_id()}"


def is_local() -> bool:
    """Tells whether the Ray in use is one that we started."""
    return _ours.get(session(), "") is None


def connect(address: str | None) -> None:
    """Makes Ray ready. Any other call of Ray's would start one itself, with its own defaults."""
    with _connecting:
        if ray.is_initialized() and (address is None or _is_at(address)):
            return
        if address is not None:
            _join(address)
            _ours[session()] = address
            return
        try:
            local.start(**_QUIET)
        finally:  # Ctrl-C leaves it started.
            if ray.is_initialized():
                _ours[session()] = None


def _join(address: str) -> None:
    if ray.is_initialized() and session() not in _ours:
        raise RuntimeError(
            f"This process uses the Ray at {ray.get_runtime_context().gcs_address}, so it cannot "
            f"join the one at {address}. Leave out `address`, or call `ray.shutdown()` first."
        )
    if address != "auto":
        # Ray goes on trying for minutes.
        try:
            socket.create_connection(_split(address), _ANSWER_SECONDS).close()
        except OSError as error:
            raise ConnectionError(f"No Ray cluster answers at {address}: {error}.") from error
    if ray.is_initialized():
        ray.shutdown()
    with local.variables_for_init():
        ray.init(address, **_QUIET)


def _is_at(address: str) -> bool:
    if _ours.get(session()) == address:
        return True
    if address == "auto":
        return not is_local()
    host, port = _split(address)
    own_host, own_port = _split(ray.get_runtime_context().gcs_address)
    with contextlib.suppress(OSError):
        found = {str(entry[4][0]) for entry in socket.getaddrinfo(host, port)}
        # Ray reads a loopback address as this machine's own.
        if any(ipaddress.ip_address(ip).is_loopback for ip in found):
            found.add(ray.util.get_node_ip_address())
        return port == own_port and own_host in {host, *found}
    return False


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)

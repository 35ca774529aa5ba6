"""Programs as files."""

import os
import pathlib
import secrets

from fedplug import ir
from fedplug.registry import registry
from fedplug.registry.protocols import Effect
from fedplug.tracing import Computation


def save(computation: Computation, path: str | os.PathLike[str]) -> None:
    """Writes one serialized `Computation` message. A failure leaves any earlier file as it was."""
    if not isinstance(computation, Computation):
        raise TypeError(
            f"Only a computation can be saved, not {type(computation).__name__}. "
            "A polymorphic function becomes one when it is given its parameter types."
        )
    content = computation.to_proto().SerializeToString(deterministic=True)
    target = pathlib.Path(path).resolve()
    partial = target.with_name(f".fedplug-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def load(path: str | os.PathLike[str], trusted: bool = False) -> Computation:
    """Reads a program that fedplug or TensorFlow Federated saved.

    Unless it is `trusted`, one that could reach files, the network or Python is a PermissionError.
    """
    from google.protobuf.message import DecodeError  # Protobuf loads only if it is needed.

    from fedplug.serialization import computation_pb2

    content = pathlib.Path(path).read_bytes()
    try:
        computation = Computation.from_proto(computation_pb2.Computation.FromString(content))
        unsafe = [] if trusted else _unsafe_ops(computation.ir)
    except (DecodeError, TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Cannot load a program from {os.fspath(path)}: {error}") from error
    if unsafe:
        raise PermissionError(
            f"The program in {os.fspath(path)} uses {', '.join(unsafe)}, which could reach files, "
            "the network or Python. If you trust its author, load it with trusted=True."
        )
    return computation


def _unsafe_ops(node: ir.Node) -> list[str]:
    found: set[str] = set()
    for payload in {part for part in ir.walk(node) if isinstance(part, ir.Compiled)}:
        backend = registry().backends[payload.backend].backend
        if hasattr(backend, "unsafe_ops"):
            found.update(backend.unsafe_ops(payload))
        elif backend.effect(payload) is Effect.UNKNOWN:
            found.add(f"a {payload.backend} payload")
    return sorted(found)

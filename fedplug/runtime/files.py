"""Programs as files."""

import io
import os
import pathlib

from fedplug import ir
from fedplug.compiler.checks import check_well_formed
from fedplug.ir.limits import MOST_BYTES
from fedplug.registry import registry
from fedplug.registry.protocols import Effect
from fedplug.support.files import written_whole
from fedplug.tracing.computation import Computation, require_computation

_CHUNK_BYTES = 2**20


def save(computation: Computation, path: str | os.PathLike[str]) -> None:
    """Writes one serialized `Computation` message. A failure leaves any earlier file as it was."""
    require_computation(computation, "saved")
    content = computation.to_proto().SerializeToString(deterministic=True)
    target = pathlib.Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or a device must not be replaced by a file.
        else:
            with written_whole(target) as partial:
                partial.write_bytes(content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def load(path: str | os.PathLike[str], trusted: bool = False) -> Computation:
    """Reads a program that fedplug or TensorFlow Federated saved.

    Unless it is `trusted`, one that could reach files, the network or Python is a PermissionError.
    One that is damaged, or past the limits on size, is a ValueError or a TypeError.
    """
    from google.protobuf.message import DecodeError  # Protobuf loads only if it is needed.

    from fedplug.serialization import computation_pb2

    try:
        proto = computation_pb2.Computation.FromString(_read(pathlib.Path(path)))
        computation = Computation.from_proto(proto, trusted)
        check_well_formed(computation.ir, registry())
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


def _read(path: pathlib.Path) -> bytes:
    content = io.BytesIO()
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        # A pipe or a device tells no size, and may never end.
        while max(size, content.tell()) <= MOST_BYTES:
            if not content.write(file.read(_CHUNK_BYTES)):
                return content.getvalue()
    raise ValueError("The file is larger than the limit, which is 2 GiB.")


def _unsafe_ops(node: ir.Node) -> list[str]:
    found: set[str] = set()
    for payload in {part for part in ir.walk(node) if isinstance(part, ir.Compiled)}:
        backend = registry().backends[payload.backend].backend
        try:
            if hasattr(backend, "unsafe_ops"):
                found.update(backend.unsafe_ops(payload))
            elif backend.effect(payload) is Effect.UNKNOWN:
                found.add(f"a {payload.backend} payload")
        except (ImportError, TypeError, ValueError):
            raise
        except Exception as error:  # A framework may raise anything at bytes that it did not write.
            raise ValueError(f"A {payload.backend} payload is damaged: {error!r}") from error
    return sorted(found)

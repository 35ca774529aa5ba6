"""Reads one file in MNIST's IDX format: a type, a rank, the sizes, then big-endian values."""

import gzip
import io
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from fedplug.values import Array
from fedplug_learning.files import explained

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MAGIC = b"\x1f\x8b"
_HIGHEST_RANK = 8
# MNIST unpacks to five times its size, and a file of zeros to a thousand.
_MOST_COMPRESSION, _ALLOWANCE = 100, 1 << 26
_CHUNK_BYTES = 1 << 20
_REMEDY = "Download or unpack it again."


def read_idx(path: Path) -> Array:
    """Returns a file's array, which is never empty. The file may be gzipped, whatever its name."""
    with explained(f"Cannot read {path}"), path.open("rb") as file:
        try:
            if not file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
                return _parse(file, path)
            most_bytes = _ALLOWANCE + _MOST_COMPRESSION * path.stat().st_size
            return _parse(gzip.GzipFile(fileobj=file), path, most_bytes)
        except EOFError:
            raise ValueError(
                f"{path} is truncated: its gzip stream ends early. {_REMEDY}"
            ) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is corrupt: {error}. {_REMEDY}") from None


def _parse(stream: io.BufferedIOBase, path: Path, most_bytes: float = math.inf) -> Array:
    zero, code, rank = struct.unpack(">HBB", _read_exactly(stream, 4, path, "header"))
    if zero or code not in _DTYPES or not 1 <= rank <= _HIGHEST_RANK:
        start = struct.pack(">HBB", zero, code, rank).hex(" ")
        raise ValueError(f"{path} is not an IDX file: it starts with the bytes {start}. {_REMEDY}")
    shape = struct.unpack(f">{rank}I", _read_exactly(stream, 4 * rank, path, "sizes"))
    dtype, values = np.dtype(_DTYPES[code]), f"{' x '.join(map(str, shape))} values"
    if 0 in shape:
        raise ValueError(f"{path} is empty: its header declares {values}. {_REMEDY}")
    if (size := math.prod(shape) * dtype.itemsize) > most_bytes:
        raise ValueError(
            f"{path} declares {values}, and the limit for a gzipped file is {_MOST_COMPRESSION} "
            f"times its size plus {_ALLOWANCE >> 20} MiB. If it is sound, unpack it first."
        )
    content = _read_exactly(stream, size, path, values)
    # Reading on to the end is also what makes gzip verify its checksum.
    if stream.read(1):
        raise ValueError(f"{path} is corrupt: it goes on after its {values}. {_REMEDY}")
    return np.frombuffer(content, dtype).reshape(shape)


def _read_exactly(stream: io.BufferedIOBase, size: int, path: Path, what: str) -> bytearray:
    """Takes memory only as bytes arrive, since `size` may come from a damaged header."""
    content = bytearray()
    while len(content) < size:
        chunk = stream.read(min(_CHUNK_BYTES, size - len(content)))
        if not chunk:
            raise ValueError(
                f"{path} is truncated: it has {len(content):,} of the {size:,} bytes "
                f"of its {what}. {_REMEDY}"
            )
        content += chunk
    return content

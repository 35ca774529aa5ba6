"""Saves and loads the state of any process.

A checkpoint is a ZIP file, whose checksums show damage. Its `manifest.json` has the format's
version, the caller's metadata and the state's tree. Each array is a member of little-endian bytes.
Nothing is compressed, so a state is never larger than its file.
"""

import base64
import collections
import contextlib
import json
import operator
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import fedplug
from fedplug.extend import remove_partial_files
from fedplug.ir.limits import MOST_DEPTH
from fedplug.types import containers
from fedplug.values import Array, from_python, to_python
from fedplug_learning.files import explained, written_whole

__all__ = ["FORMAT_VERSION", "CheckpointError", "CheckpointManager", "load", "metadata", "save"]

FORMAT_VERSION = 1

_FORMAT = "fedplug-checkpoint"
_MANIFEST = "manifest.json"
_FILE_NAME = re.compile(r"checkpoint-([0-9]+)\.zip")
_DTYPE_NAME = re.compile(r"[a-z]{3}\w+(\[\w+\])?")
# What zipfile, json and NumPy raise for bytes that are not what they expect.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError),
    *(LookupError, OverflowError, RuntimeError, TypeError, ValueError),
)


class CheckpointError(ValueError):
    """A checkpoint is damaged, is of a newer format, or holds another kind of state."""


def save(
    path: str | os.PathLike[str], state: Any, metadata: Mapping[str, Any] | None = None
) -> None:
    """Writes `state`, and `metadata` that JSON can hold. A failure leaves `path` as it was."""
    arrays: list[Array] = []
    manifest = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "metadata": dict(metadata or {}),
        "state": _encoded(state, arrays, "state"),
    }
    text = json.dumps(manifest)
    with written_whole(Path(path)) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(_MANIFEST, text)
        for index, array in enumerate(arrays):
            archive.writestr(f"arrays/{index}", array.tobytes())


def load(path: str | os.PathLike[str], structure: Any = None) -> Any:
    """Returns the state, in the containers of `structure`: a state like it, or its type.

    With no `structure`, it comes as tuples and `OrderedDict`s.
    """
    with _opened(path) as (members, manifest):
        state = _decoded(manifest["state"], members)
    try:
        if isinstance(structure, fedplug.Type):
            return to_python(from_python(state, structure, "the state"), structure)
        return state if structure is None else _dressed(state, structure, "state")
    except TypeError as error:
        raise CheckpointError(f"{path} holds another kind of state. {error}") from None


def metadata(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Returns what was saved beside the state, without reading the arrays."""
    with _opened(path) as (_, manifest):
        return dict(manifest["metadata"])


class CheckpointManager:
    """Keeps the `keep_total` latest checkpoints of one writer in a folder, or all for None."""

    def __init__(self, root_dir: str | os.PathLike[str], keep_total: int | None = 3) -> None:
        if keep_total is not None and keep_total < 1:
            raise ValueError(f"`keep_total` must be at least 1, or None, not {keep_total}.")
        self._folder, self._keep = Path(root_dir), keep_total

    def path(self, version: int) -> Path:
        """Returns the file of a version, which is usually a round's number."""
        if operator.index(version) < 0:
            raise ValueError(f"A version must be at least 0, not {version}.")
        return self._folder / f"checkpoint-{version:06}.zip"

    def get_versions(self) -> list[int]:
        """Returns the versions that are kept, oldest first."""
        names = (_FILE_NAME.fullmatch(path.name) for path in self._folder.glob("*"))
        return sorted(int(name[1]) for name in names if name)

    def save(self, state: Any, version: int, metadata: Mapping[str, Any] | None = None) -> None:
        """Adds a later version. Old ones are removed only once it is whole."""
        path, earlier = self.path(version), self.get_versions()
        if earlier and version <= earlier[-1]:
            raise FileExistsError(
                f"{self._folder} has version {earlier[-1]} already, so it cannot take {version}. "
                "Go on from `load_latest`, or use another folder."
            )
        with explained(f"Cannot write to {self._folder}"):
            self._folder.mkdir(parents=True, exist_ok=True)
            remove_partial_files(self._folder)
        save(path, state, metadata)
        for old in [*earlier, version][: -self._keep] if self._keep else []:
            self.path(old).unlink(missing_ok=True)

    def load(self, version: int, structure: Any = None) -> Any:
        """Returns the state of one version."""
        return load(self.path(version), structure)

    def load_latest(self, structure: Any = None) -> tuple[Any, int]:
        """Returns the latest state and its version, or `(None, 0)` if there is none."""
        versions = self.get_versions()
        return (self.load(versions[-1], structure), versions[-1]) if versions else (None, 0)


class _Members:
    """Reads no more than the file holds: members may overlap, or be asked for again and again."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int) -> None:
        self._archive, self._left = archive, file_size

    def read(self, name: str) -> bytes:
        member = self._archive.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed, and a checkpoint's members never are")
        self._left -= max(member.file_size, member.compress_size)
        if self._left < 0:
            raise ValueError("it declares more bytes than it has")
        return self._archive.read(member)


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[_Members, Any]]:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = _Members(archive, os.fstat(file.fileno()).st_size)
                manifest = json.loads(members.read(_MANIFEST))
                if manifest["format"] != _FORMAT:
                    raise ValueError(f"its format is {manifest['format']!r}")
                if manifest["version"] > FORMAT_VERSION:
                    raise CheckpointError(
                        f"{path} has format version {manifest['version']}, and this fedplug reads "
                        f"up to {FORMAT_VERSION}. Upgrade fedplug."
                    )
                yield members, manifest
        except CheckpointError:
            raise
        except _DAMAGE as error:
            raise CheckpointError(
                f"{path} is damaged, or is no checkpoint ({error}). "
                "Remove it to go on from an earlier one."
            ) from None


def _leaf(value: Any, place: str) -> Array:
    array = np.asarray(value, object if isinstance(value, str | bytes) else None)
    if array.dtype.kind not in "OSU":
        return array.astype(array.dtype.newbyteorder("<"), copy=False)
    if not all(isinstance(text, str | bytes) for text in array.flat):
        raise TypeError(
            f"A state holds arrays, numbers and text, in containers, but {place} is "
            f"{type(value).__name__}."
        )
    return array.astype(object)


def _step(name: str | None, index: int) -> str:
    return f".{name}" if name else f"[{index}]"


def _encoded(value: Any, arrays: list[Array], place: str) -> Any:
    if value is None:
        return None
    if (parts := containers.take_apart(value)) is not None:
        names, elements = parts
        places = (place + _step(name, index) for index, name in enumerate(names))
        nodes = [_encoded(each, arrays, at) for each, at in zip(elements, places, strict=True)]
        return {"names": names, "elements": nodes}
    array = _leaf(value, place)
    if array.dtype.hasobject:
        texts = [t if isinstance(t, str) else [base64.b64encode(t).decode()] for t in array.flat]
        return {"shape": array.shape, "texts": texts}
    arrays.append(array)
    return {"shape": array.shape, "dtype": array.dtype.name, "array": len(arrays) - 1}


def _decoded(node: Any, members: _Members, depth: int = 1) -> Any:
    if depth > MOST_DEPTH:
        raise ValueError(f"its state is nested deeper than the limit of {MOST_DEPTH} levels")
    if node is None:
        return None
    if "elements" in node:
        names: Any = containers.checked_names(node["names"])
        elements = [_decoded(each, members, depth + 1) for each in node["elements"]]
        pairs = list(zip(names, elements, strict=True))
        if not any(names):
            return tuple(elements)
        return collections.OrderedDict(pairs) if all(names) else fedplug.structure.Struct(pairs)
    if "texts" in node:
        texts = [t if isinstance(t, str) else base64.b64decode(t[0]) for t in node["texts"]]
        array = np.array(texts, object)
    else:
        import ml_dtypes  # noqa: F401  It teaches NumPy the name bfloat16.

        if not _DTYPE_NAME.fullmatch(node["dtype"]):  # NumPy reads a whole language of layouts.
            raise ValueError(f"{node['dtype']!r:.40} names no dtype")
        dtype = np.dtype(node["dtype"]).newbyteorder("<")
        array = np.frombuffer(members.read(f"arrays/{node['array']}"), dtype).copy()
    return array.reshape(node["shape"]) if node["shape"] else array.reshape(())[()]


def _dressed(state: Any, like: Any, place: str) -> Any:
    found, expected = _outline(state, place), _outline(like, place)
    if found != expected:
        raise TypeError(f"It has {found} at {place}, where {expected} was expected.")
    if (parts := containers.take_apart(like)) is None:
        return type(like)(state) if type(like) in (bool, int, float, complex) else state
    names, models = parts
    elements = [
        _dressed(element, model, place + _step(name, index))
        for index, (name, model, element) in enumerate(
            zip(names, models, containers.bind(state, names), strict=True)
        )
    ]
    return containers.build(type(like), tuple(names), elements)


def _outline(value: Any, place: str) -> str:
    if value is None:
        return "None"
    if (parts := containers.take_apart(value)) is not None:
        names = sorted(filter(None, parts[0]))
        return f"a struct of {len(parts[0])}" + (f" named {', '.join(names)}" if names else "")
    array = _leaf(value, place)
    return f"{'text' if array.dtype.hasobject else array.dtype.name}{list(array.shape)}"

"""Finds a data set's four IDX files in a folder, under the names that they are published with."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

# A split and what the file holds, such as ("test", "labels").
Role: TypeAlias = tuple[str, str]

_USUAL_NAMES: dict[Role, str] = {
    ("train", "images"): "train-images-idx3-ubyte",
    ("train", "labels"): "train-labels-idx1-ubyte",
    ("test", "images"): "t10k-images-idx3-ubyte",
    ("test", "labels"): "t10k-labels-idx1-ubyte",
}
# macOS leaves a hidden `._NAME` beside each file in an archive, so no name may start with a dot.
_NAME = re.compile(
    r"(?!\.)(?P<prefix>.*)(?P<split>train|t10k|test)[-_.](?P<content>images|labels)"
    r"[-_.]idx\d([-_.](u?byte|short|int|float|double)\d*|-\w+)?(\.gz)?"
)


def find_idx_files(folder: Path) -> dict[Role, list[Path]]:
    """Returns every copy of each of the four files."""
    by_prefix: dict[str, dict[Role, list[Path]]] = collections.defaultdict(dict)
    try:
        for path, name in _named_files(folder):
            role = ("train" if name["split"] == "train" else "test", name["content"])
            by_prefix[name["prefix"]].setdefault(role, []).append(path)
    except OSError as error:
        raise OSError(
            f"Cannot list {error.filename}: {error.strerror}. "
            "DATA must be the folder that holds the four IDX files."
        ) from None
    complete = [files for files in by_prefix.values() if len(files) == len(_USUAL_NAMES)]
    if len(complete) > 1:
        names = ", ".join(files["train", "images"][0].name for files in complete)
        raise ValueError(
            f"{folder} holds more than one data set: {names}. "
            "Move or link the four files of one into a folder of their own."
        )
    if not complete:
        prefix = max(by_prefix, key=lambda prefix: len(by_prefix[prefix]), default="")
        raise FileNotFoundError(
            f"{folder} has no {' and no '.join(_missing_names(prefix, by_prefix[prefix]))}. "
            "Put all four IDX files, gzipped or not, directly in that folder."
        )
    return complete[0]


def _named_files(folder: Path, nested: bool = False) -> Iterator[tuple[Path, re.Match[str]]]:
    for path in sorted(folder.iterdir()):
        if not (name := _NAME.fullmatch(path.name.lower())):
            continue
        if not path.is_dir():
            yield path, name
        elif not nested:  # Kaggle puts each file in a folder of the same name.
            yield from _named_files(path, nested=True)


def _missing_names(prefix: str, found: dict[Role, list[Path]]) -> list[str]:
    names = [prefix + name for role, name in _USUAL_NAMES.items() if role not in found]
    # Data sets that have a prefix, as EMNIST's do, call the split `test`.
    return [name.replace("t10k", "test") for name in names] if prefix else names

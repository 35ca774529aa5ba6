"""Turns a folder of IDX files into training and test examples, if the files belong together."""

from pathlib import Path

import attrs
import numpy as np

from fedplug.values import Array
from fedplug_learning.data.examples import MOST_CLASSES, Examples
from fedplug_learning.data.idx import read_idx
from fedplug_learning.data.idx_names import find_idx_files

_SAME_SOURCE = "Check that all four files come from one data set, and that none was renamed."


@attrs.frozen(eq=False)
class _File:
    path: Path
    array: Array


def read_image_folder(folder: Path) -> tuple[Examples, Examples]:
    """Returns the training and the test examples, as flat rows of pixels in [0, 1]."""
    files = {role: _read_copies(paths) for role, paths in find_idx_files(folder).items()}
    train, test = files["train", "images"], files["test", "images"]
    _check_images(train)
    _check_images(test)
    if _image_format(train) != _image_format(test):
        raise ValueError(
            f"The images in {train.path} are {_image_format(train)}, "
            f"but those in {test.path} are {_image_format(test)}. {_SAME_SOURCE}"
        )
    train_labels = _labels(files["train", "labels"], train)
    test_labels = _labels(files["test", "labels"], test)
    black, white = _pixel_range(train.array)
    return (
        (_scaled_rows(train.array, black, white), train_labels),
        (_scaled_rows(test.array, black, white), test_labels),
    )


def _read_copies(paths: list[Path]) -> _File:
    first, *others = paths
    array = read_idx(first)
    for other in others:
        if not np.array_equal(array, read_idx(other), equal_nan=array.dtype.kind == "f"):
            raise ValueError(
                f"{first} and {other} are named as copies of one file, but they differ. "
                "Remove the one that you do not want."
            )
    return _File(first, array)


def _check_images(images: _File) -> None:
    if images.array.ndim == 1:
        raise ValueError(
            f"{images.path} holds one number for each example, as labels do, and not images. "
            + _SAME_SOURCE
        )
    if images.array.dtype.kind == "f" and not np.isfinite(images.array).all():
        raise ValueError(f"{images.path} has pixels that are NaN or infinite. Replace them.")


def _image_format(images: _File) -> str:
    return f"{' x '.join(map(str, images.array.shape[1:]))} of {images.array.dtype.name}"


def _labels(labels: _File, images: _File) -> Array:
    count = len(labels.array)
    if labels.array.size != count:
        raise ValueError(
            f"{labels.path} holds {labels.array.size // count} numbers for each example, "
            f"and not one label. {_SAME_SOURCE}"
        )
    if count != len(images.array):
        raise ValueError(
            f"{labels.path} has {count:,} labels, "
            f"but {images.path} has {len(images.array):,} images. {_SAME_SOURCE}"
        )
    numbers = labels.array.ravel()
    valid = (numbers >= 0) & (numbers < MOST_CLASSES) & (numbers == np.floor(numbers))
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"{labels.path} has the label {numbers[row]} at index {row}. "
            f"Labels must be whole numbers from 0 to {MOST_CLASSES - 1}."
        )
    return numbers.astype(np.int32)


def _pixel_range(images: Array) -> tuple[float, float]:
    """Returns the values that become 0 and 1. Wider types often hold bytes, or scaled pixels."""
    if images.dtype == np.uint8:
        return 0, 255
    lowest, highest = float(images.min()), float(images.max())
    if lowest >= 0 and highest <= 255:
        return 0, 1 if highest <= 1 else 255
    return lowest, highest


def _scaled_rows(images: Array, black: float, white: float) -> Array:
    rows = images.reshape(len(images), -1).astype(np.promote_types(images.dtype, np.float32))
    rows -= black
    rows /= (white - black) or 1
    np.clip(rows, 0, 1, out=rows)
    return rows.astype(np.float32, copy=False)

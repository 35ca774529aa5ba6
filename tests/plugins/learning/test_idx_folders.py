import gzip
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from fedplug.values import Array
from tests.plugins.learning.helpers import (
    SMALL,
    TEST_IMAGES,
    TEST_LABELS,
    TRAIN_IMAGES,
    TRAIN_LABELS,
    arrays,
    assert_model_matches_last_row,
    idx,
    refusal,
    train,
)

IMAGES, LABELS = arrays()[TRAIN_IMAGES], arrays()[TRAIN_LABELS]
ZIPPED = gzip.compress(idx(IMAGES))


@pytest.mark.parametrize(
    "names",
    [
        lambda name: [f"{name}.gz"],
        lambda name: [name.replace("-idx", ".idx").upper()],
        lambda name: [f"emnist-digits-{name.replace('t10k', 'test')}.gz"],
        lambda name: [f"{name}/{name}"],
        lambda name: [f"{name}/{name}", name.replace("-idx", ".idx"), f"{name}.gz"],
    ],
    ids=["gzipped", "dotted capitals", "emnist", "kaggle", "side by side"],
)
def test_published_layouts_are_read(
    capsys: pytest.CaptureFixture[str], names: Callable[[str], list[str]]
) -> None:
    for usual, array in arrays().items():
        for name in names(usual):
            path = Path("data", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(idx(array)) if name.endswith(".gz") else idx(array))
            for stray in (f"._{path.name}", f"{path.name}.md5"):
                path.with_name(stray).write_text("no data")
    # This refusal comes only after all four files are read, and takes no training.
    assert "42 training examples" in refusal(capsys, "data", "--clients", 43)


@pytest.mark.parametrize(
    "encode",
    [
        lambda pixels: pixels.astype(np.int32),
        lambda pixels: pixels.reshape(len(pixels), -1) / 255,
        lambda pixels: pixels.astype(np.int16) * 100 - 9000,
    ],
    ids=["wide bytes", "flat and scaled", "another range"],
)
def test_other_types_give_the_same_pixels(data: Path, encode: Callable[[Array], Array]) -> None:
    for name, array in arrays().items():
        (data / name).write_bytes(idx(encode(array) if "images" in name else array.astype("f4")))
    assert train(data, *SMALL, "--out", "run") == 0
    assert_model_matches_last_row("run")


DAMAGE = {
    "no bytes": (TRAIN_IMAGES, b"", "truncated"),
    "short header": (TRAIN_IMAGES, idx(IMAGES)[:9], "truncated"),
    "short body": (TRAIN_IMAGES, idx(IMAGES)[:-1], "truncated"),
    "short gzip": (TRAIN_IMAGES, ZIPPED[:-3], "truncated"),
    "huge header": (TRAIN_IMAGES, struct.pack(">4I", 0x803, *[2**32 - 1] * 3), "truncated"),
    "long body": (TRAIN_IMAGES, idx(IMAGES) + b"\0", "corrupt"),
    "bad checksum": (TRAIN_IMAGES, ZIPPED[:-8] + bytes(4) + ZIPPED[-4:], "corrupt"),
    "bad deflate": (TRAIN_IMAGES, ZIPPED[:10] + b"\xff" * 20, "corrupt"),
    "web page": (TEST_LABELS, b"<html>Not found</html>", "not an IDX file"),
    "no examples": (TEST_IMAGES, idx(IMAGES[:0]), "empty"),
    "labels for images": (TRAIN_IMAGES, idx(LABELS), "not images"),
    "images for labels": (TRAIN_LABELS, idx(IMAGES), "not one label"),
    "another split": (TEST_LABELS, idx(LABELS), "42 labels"),
    "another size": (TEST_IMAGES, idx(IMAGES[:18, :2]), "2 x 5"),
    "another type": (TEST_IMAGES, idx(IMAGES[:18] / 255), "float64"),
    "NaN pixels": (TRAIN_IMAGES, idx(IMAGES * np.nan), "NaN"),
    "negative label": (TRAIN_LABELS, idx(LABELS.astype(np.int8) - 1), "label -1 at index 0"),
    "fractional label": (TRAIN_LABELS, idx(LABELS / 2), "label 0.5 at index 1"),
    "wild label": (TRAIN_LABELS, idx(LABELS.astype(np.int32) << 29), "whole numbers"),
    "differing copy": (f"{TRAIN_LABELS}.gz", gzip.compress(idx(LABELS[::-1])), "differ"),
}


@pytest.mark.parametrize(("name", "content", "complaint"), DAMAGE.values(), ids=DAMAGE.keys())
def test_a_bad_file_is_named(
    capsys: pytest.CaptureFixture[str], data: Path, name: str, content: bytes, complaint: str
) -> None:
    (data / name).write_bytes(content)
    line = refusal(capsys, data.name)
    assert name in line
    assert complaint in line


def test_a_missing_file_is_named(capsys: pytest.CaptureFixture[str], data: Path) -> None:
    (data / TEST_LABELS).unlink()
    assert f"has no {TEST_LABELS}." in refusal(capsys, data)


def test_data_must_be_a_folder(capsys: pytest.CaptureFixture[str], data: Path) -> None:
    for path in (data / "absent", data / TRAIN_IMAGES):
        assert path.name in refusal(capsys, path)


def test_two_data_sets_are_ambiguous(capsys: pytest.CaptureFixture[str], data: Path) -> None:
    for name, array in arrays().items():
        (data / f"other-{name}").write_bytes(idx(array))
    assert f"other-{TRAIN_IMAGES}, {TRAIN_IMAGES}" in refusal(capsys, data)

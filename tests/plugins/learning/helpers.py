"""Small IDX folders, and ways to run the command and read what it wrote."""

import csv
import struct
from pathlib import Path

import numpy as np
import pytest

from fedplug.cli import main
from fedplug.values import Array

TRAIN_IMAGES, TRAIN_LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"
SMALL = ("--clients", "4", "--batch", "4", "--hidden", "", "--rounds", "2")
RESULTS = {"metrics.csv", "model.keras", "learning_curve.png", "run.json", "checkpoints"}

_TYPE_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


def idx(array: Array) -> bytes:
    header = struct.pack(
        f">HBB{array.ndim}I", 0, _TYPE_CODES[array.dtype.name], array.ndim, *array.shape
    )
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def arrays() -> dict[str, Array]:
    """Returns 42 and 18 images of 3 x 5, in which the label is the row that is bright."""
    random, made = np.random.default_rng(0), []
    for count in (42, 18):
        labels = np.arange(count, dtype=np.uint8) % 3
        images = random.integers(0, 100, (count, 3, 5), np.uint8)
        images[np.arange(count), labels] = 255
        made += [images, labels]
    return dict(zip((TRAIN_IMAGES, TRAIN_LABELS, TEST_IMAGES, TEST_LABELS), made, strict=True))


def train(*arguments: object) -> int:
    return main(["train", *map(str, arguments)])


def refusal(capsys: pytest.CaptureFixture[str], *arguments: object) -> str:
    """Returns the one line of a command that must fail, and must leave nothing behind."""
    before = set(Path().rglob("*"))
    assert train(*arguments) != 0
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert set(Path().rglob("*")) == before
    return line


def metrics(folder: Path | str) -> list[dict[str, float]]:
    """Returns the rows of metrics.csv, without the timings and the empty cells."""
    with Path(folder, "metrics.csv").open() as file:
        return [
            {name: float(text) for name, text in row.items() if text and "_seconds" not in name}
            for row in csv.DictReader(file)
        ]


def saved_weights(folder: Path | str) -> list[Array]:
    import keras

    return keras.models.load_model(Path(folder, "model.keras")).get_weights()


def saved_scores(folder: Path | str) -> tuple[float, float]:
    """Returns the saved model's loss and accuracy on the test images, as Keras finds them."""
    import keras

    model, data = keras.models.load_model(Path(folder, "model.keras")), arrays()
    logits = model(data[TEST_IMAGES].reshape(18, *model.input_shape[1:]).astype(np.float32) / 255)
    hits = np.argmax(logits, axis=1) == data[TEST_LABELS]
    return float(model.loss(data[TEST_LABELS], logits)), float(hits.mean())


def assert_model_matches_last_row(folder: Path | str) -> None:
    last = metrics(folder)[-1]
    expected = (last["test_loss"], last["test_accuracy"])
    assert saved_scores(folder) == pytest.approx(expected, rel=1e-5, abs=2e-6)
    assert {path.name for path in Path(folder).iterdir()} == RESULTS
    assert Path(folder, "learning_curve.png").read_bytes().startswith(b"\x89PNG")

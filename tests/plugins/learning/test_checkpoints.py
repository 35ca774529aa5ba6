import errno
import json
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import ml_dtypes
import numpy as np
import pytest

import fedplug as fp
from fedplug_learning import checkpoints


class Pair(NamedTuple):
    weights: Any
    extra: Any


@attrs.frozen
class Record:
    step: Any
    note: Any


STATE = Pair(
    [np.arange(6, dtype=np.float32).reshape(2, 3).T, np.ones(2, ml_dtypes.bfloat16), np.zeros(0)],
    {"record": Record(np.int64(2**62), b"\xff\0"), "rate": 0.1, "name": "é", "unused": ()},
)


def test_a_state_comes_back_in_its_containers() -> None:
    checkpoints.save("c.zip", STATE, {"round": 3})
    loaded = checkpoints.load("c.zip", STATE)
    assert (type(loaded), type(loaded.weights), loaded.extra) == (Pair, list, STATE.extra)
    for found, expected in zip(loaded.weights, STATE.weights, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    assert checkpoints.load("c.zip")["extra"]["record"]["step"] == 2**62
    assert checkpoints.metadata("c.zip") == {"round": 3}


def test_a_type_allows_shapes_that_change() -> None:
    spec = fp.to_type(Pair(fp.TensorType(np.int32, [None]), fp.SequenceType(np.float32)))
    checkpoints.save("c.zip", Pair(np.int32([1, 2]), [np.float32(3)]))
    weights, extra = checkpoints.load("c.zip", fp.FederatedType(spec, fp.SERVER))
    assert (weights.tolist(), extra) == ([1, 2], [3])


def test_another_kind_of_state_is_refused() -> None:
    checkpoints.save("c.zip", {"w": np.zeros(2)})
    for other in ({"w": np.zeros(3)}, {"w": np.zeros(2, np.int32)}, {"v": np.zeros(2)}):
        with pytest.raises(checkpoints.CheckpointError, match="another kind of state"):
            checkpoints.load("c.zip", other)
    with pytest.raises(TypeError, match=r"state\.w\[0\] is object"):
        checkpoints.save("c.zip", {"w": [object()]})


def test_damage_anywhere_is_an_error_or_is_harmless() -> None:
    checkpoints.save("c.zip", {"w": np.arange(4)})
    whole = Path("c.zip").read_bytes()
    for at in range(0, len(whole), 3):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            Path("c.zip").write_bytes(content)
            try:
                outcome = checkpoints.load("c.zip")["w"].tolist()
            except checkpoints.CheckpointError as error:
                outcome = str(error)[:16]
            assert outcome in ([0, 1, 2, 3], "c.zip is damaged")


def test_a_newer_format_is_refused() -> None:
    with zipfile.ZipFile("c.zip", "w") as file:
        file.writestr("manifest.json", json.dumps({"format": "fedplug-checkpoint", "version": 2}))
    with pytest.raises(checkpoints.CheckpointError, match=r"version 2.*Upgrade"):
        checkpoints.load("c.zip")


def test_saving_follows_a_link_keeps_the_mode_and_replaces_no_pipe(tmp_path: Path) -> None:
    private, link, pipe = (tmp_path / name for name in ("private", "link", "pipe"))
    private.touch(0o600)
    link.symlink_to(private)
    checkpoints.save(link, 7)
    assert (checkpoints.load(private), private.stat().st_mode & 0o777) == (7, 0o600)
    os.mkfifo(pipe)
    with pytest.raises(FileExistsError, match="a pipe"):
        checkpoints.save(pipe, 7)
    assert pipe.is_fifo()


def test_a_manager_keeps_the_latest_even_on_a_full_disk(monkeypatch: pytest.MonkeyPatch) -> None:
    def full(_: int) -> None:
        raise OSError(errno.ENOSPC, "No space left")

    manager = checkpoints.CheckpointManager("kept", keep_total=2)
    assert manager.load_latest() == (None, 0)
    for version in (1, 5, 10):
        manager.save(version * 1.5, version)
    with pytest.raises(FileExistsError, match="version 10 already"):
        manager.save(0.0, 1)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"checkpoint-000011\.zip: No space left"):
        manager.save(0.0, 11)
    assert len(list(Path("kept").iterdir())) == 2
    assert (manager.load(5), manager.load_latest()) == (7.5, (15, 10))

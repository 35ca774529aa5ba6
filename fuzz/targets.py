"""Each reader of outside input, with sound examples of that input.

A target is given a file. It returns what became of it, and raises only if fedplug is at fault.
"""

import contextlib
import gzip
import io
import json
import pathlib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import fedplug as fp
from fedplug.cli.json_values import read_argument
from fedplug.extend import registry
from fedplug.ir.diagrams import mermaid
from fedplug.ir.layout import indented
from fedplug_learning import checkpoints
from fedplug_learning.data.idx import read_idx

TESTS = pathlib.Path(__file__).parent.parent / "tests"
PROGRAMS = sorted(TESTS.rglob("*.pb"))
_PARAMETER = fp.parse_type(
    "<a={<int8[?,?],string*>}@CLIENTS,b=complex64@SERVER,c='float16'(shape=None),d=<bool,uint64>>"
)
_ARGUMENT = {
    "a": [[[[1, 2.0]], ["é"]], [{"shape": [0, 3]}, []]],
    "b": {"re": "inf", "im": 1e3},
    "c": [[0.5, "nan"]],
    "d": [True, 2**63],
}


class Target(NamedTuple):
    read: Callable[[pathlib.Path], str]
    examples: Callable[[], list[bytes]]


@contextlib.contextmanager
def _refusal(path: pathlib.Path, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, *kinds) as error:
        if path.name not in str(error):
            raise


def _program(path: pathlib.Path) -> str:
    computation = None
    with _refusal(path, PermissionError):
        computation = fp.load(path)
    if computation is None:
        return "refused"
    indented(computation.ir)
    fp.Computation.from_proto(computation.to_proto(), trusted=True)
    passes = sorted(registry().passes)
    outcome = "compiled"
    for step in (
        lambda: mermaid(computation.ir),
        lambda: fp.explain(computation),
        lambda: fp.run_passes(computation, passes[zlib.crc32(path.read_bytes()) % len(passes)]),
    ):
        try:
            step()
        except (ValueError, TypeError, NotImplementedError):  # The commands add the file's name.
            outcome = "loaded, and refused in compiling"
    return outcome


def _notation(path: pathlib.Path) -> str:
    try:
        spec = fp.parse_type(path.read_bytes().decode(errors="replace"))
    except (ValueError, TypeError):
        return "refused"
    assert fp.parse_type(str(spec)) == spec
    return "read"


def _named(read: Callable[[pathlib.Path], object]) -> Callable[[pathlib.Path], str]:
    def target(path: pathlib.Path) -> str:
        with _refusal(path):
            read(path)
            return "read"
        return "refused"

    return target


def _checkpoint(path: pathlib.Path) -> None:
    checkpoints.metadata(path)
    checkpoints.load(path, checkpoints.load(path))


def _manifest(path: pathlib.Path) -> None:
    """Checksums stop nearly all damage to a whole checkpoint before its manifest is read."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as new, zipfile.ZipFile(_CHECKPOINT) as old:
        for name in old.namelist():
            new.writestr(name, path.read_bytes() if name == "manifest.json" else old.read(name))
    path.write_bytes(packed.getvalue())
    _checkpoint(path)


def _notations() -> list[bytes]:
    cases = (json.loads(path.read_text()) for path in sorted(TESTS.glob("conformance/*/*.json")))
    return [case["type_signature"].encode() for case in cases]


def _idx_files() -> list[bytes]:
    plain = [path.read_bytes() for path in sorted(TESTS.glob("fixtures/0.1/data/*"))]
    return plain + [gzip.compress(content, mtime=0) for content in plain]


_CHECKPOINT = TESTS / "fixtures/0.1/checkpoint.zip"
TARGETS = {
    "program": Target(_program, lambda: [path.read_bytes() for path in PROGRAMS]),
    "notation": Target(_notation, _notations),
    "idx": Target(_named(read_idx), _idx_files),
    "json": Target(
        _named(lambda path: read_argument(path.read_bytes(), _PARAMETER, path.name)),
        lambda: [json.dumps(_ARGUMENT).encode()],
    ),
    "checkpoint": Target(_named(_checkpoint), lambda: [_CHECKPOINT.read_bytes()]),
    "manifest": Target(
        _named(_manifest), lambda: [zipfile.Path(_CHECKPOINT, "manifest.json").read_bytes()]
    ),
}

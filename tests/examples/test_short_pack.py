"""The shortest account of a pack, with one of each kind of record, runs as it is printed."""

import shutil
from pathlib import Path

from tests.examples.installing import EXAMPLES
from tests.helpers import run_python


def test_it_works_as_printed(tmp_path):
    package, metadata = tmp_path / "acme_stats", tmp_path / "acme_stats-1.dist-info"
    package.mkdir()
    metadata.mkdir()
    shutil.copy(Path(__file__).parent / "data" / "acme_stats.txt", package / "__init__.py")
    shutil.copy(EXAMPLES / "threads_strategy.py", package / "threads.py")
    (metadata / "METADATA").write_text("Name: acme-stats\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[fedplug]\nacme_stats = acme_stats:pack\n")
    script = """
        import sys
        import acme_stats as acme
        import fedplug as fp

        def run(intrinsic):
            spec = fp.parse_type("{float32}@CLIENTS")
            return fp.federated_computation(intrinsic, spec)([1, 3, 8])

        for strategy in ("reference", "compiled", "acme.threads"):
            loaded = "acme_stats.threads" in sys.modules
            with fp.deployment(strategy=strategy, passes=["+acme.stats/audit"]):
                print(f"{run(acme.federated_variance):.3f}", run(acme.federated_range), loaded)
        try:
            run(acme.federated_todo)
        except NotImplementedError as error:
            print(error)
    """
    *results, refusal = run_python(script, cwd=tmp_path).splitlines()
    assert results == ["8.667 7.0 False"] * 3
    assert "acme.stats/federated_todo" in refusal

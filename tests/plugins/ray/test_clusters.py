"""Each script here has a process, and a Ray, of its own."""

import contextlib
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

import pytest

HERE = pathlib.Path(__file__).parent


def python(*arguments, **variables):
    """Runs Python with none of the caller's settings for Ray, and Ray's files kept apart."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    # Not under `tmp_path`, which is too long for the path of a socket.
    with tempfile.TemporaryDirectory() as files:
        environment = {**inherited, "RAY_TMPDIR": files, **variables}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done


def processes_with(text):
    found = []
    for variables in pathlib.Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if text.encode() in variables.read_bytes():
                found.append((variables.parent / "cmdline").read_text())
    return found


@pytest.fixture(scope="module")
def two_nodes(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # These keep a Ray that the strategy did not start from reaching for outside addresses.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    confined = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    # Unless `ray.init` started it, a head reports even that its reports are off.
    confined["RAY_USAGE_STATS_REPORT_URL"] = ""
    done = python(
        HERE / "on_two_nodes.py", home, HOME=str(home), RAY_worker_niceness="0", **confined
    )
    return json.loads(done.stdout.splitlines()[-1])


def test_each_of_two_nodes_runs_a_shard(two_nodes):
    assert two_nodes["nodes"] in ([0, 0, 1, 1], [1, 1, 0, 0])
    assert two_nodes["nodes with no address"] == two_nodes["nodes"]


def test_an_address_where_nothing_listens_is_an_error(two_nodes):
    assert two_nodes["nowhere"].startswith("ConnectionError: No Ray cluster answers at 127.0.0.1:")


@pytest.mark.parametrize(("pack", "problem"), [("absent", "not installed"), ("outdated", "1.0")])
def test_a_worker_without_the_same_pack_says_so(two_nodes, pack, problem):
    assert two_nodes[pack].startswith(f"RuntimeError: The program needs the plugin {pack}")
    assert f"at this worker it is {problem}" in two_nodes[pack]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_local_ray_is_quiet_and_leaves_nothing_after_ctrl_c(tmp_path):
    # Ray writes a worker's title over its variables, unless it is told not to.
    done = python(
        HERE / "until_interrupted.py", HOME=str(tmp_path), MARK=str(tmp_path), SPT_NOENV="1"
    )
    assert done.stderr == ""
    assert json.loads(done.stdout) == {"totals": [3, 7], "addresses": ["127.0.0.1"], "changed": []}
    for _ in range(100):
        if not processes_with(str(tmp_path)):
            break
        time.sleep(0.1)
    assert processes_with(str(tmp_path)) == []


def test_ray_is_needed_only_once_the_strategy_is_chosen():
    script = """if True:
        import sys
        import fedplug
        fedplug.extend.registry().strategies["ray"].load()
        assert "ray" not in sys.modules
        sys.modules["ray"] = None
        try:
            fedplug.create_executor(strategy="ray")
        except ModuleNotFoundError as error:
            print(error)
    """
    assert "pip install 'fedplug[ray]'" in python("-c", script).stdout

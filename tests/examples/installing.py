"""Real installs of packs, into a folder that only chosen processes can see."""

import os
import subprocess
import sys
from pathlib import Path

from tests.testing.local import DISABLED

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(*arguments, **options):
    """Runs Python with these arguments, and returns what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(project, site):
    """Installs a project with no network, and returns the environment in which it is installed."""
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--no-cache-dir", "--target", site, project)
    return {**os.environ, "PYTHONPATH": str(site), "FEDPLUG_DISABLE": ",".join(DISABLED)}


def run_tests(project, environment):
    """Runs a project's own tests against its installed copy, and not its source."""
    options = ["-q", "-p", "no:cacheprovider", "-o", "pythonpath="]
    environment = {**environment, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return python("-B", "-m", "pytest", *options, cwd=project, env=environment)

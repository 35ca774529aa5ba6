"""Scratch folders that look as if pip had installed into them."""

import os
import subprocess
import sys
import textwrap

from tests.helpers import run_python

PRELUDE = """\
import fedplug as fp
from fedplug.extend import Pack
"""


def doubling(pack, factor=2, api=1):
    """The source of a pack with the kernel `<pack>/scale`."""
    return f"""
        pack = Pack({pack!r}, api={api})

        @pack.kernel("T -> T")
        def scale(xp, x):
            return x * {factor}
    """


class Site:
    def __init__(self, folder):
        self.folder = folder
        self._options = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": str(folder)}}

    def write(self, path, *sources):
        file = self.folder / path
        file.parent.mkdir(exist_ok=True)
        file.write_text(PRELUDE + "".join(map(textwrap.dedent, sources)))

    def install(self, module, *sources, entry=None):
        """Adds the distribution `<module>-dist`."""
        if sources:
            self.write(f"{module}.py", *sources)
        info = self.folder / f"{module}_dist-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {module}-dist\nVersion: 1.0\n"
        )
        (info / "entry_points.txt").write_text(
            f"[fedplug]\n{entry or f'{module} = {module}:pack'}\n"
        )

    def python(self, source):
        return run_python(source, **self._options)

    def fedplug(self, *arguments):
        command = [sys.executable, "-m", "fedplug", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **self._options)

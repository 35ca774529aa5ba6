"""Follows each page of the manual as a reader would. CONTRIBUTING.md has the rules for blocks."""

import doctest
import os
import re
import shlex
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from fedplug.cli import main
from tests.testing.local import DISABLED

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
EXTRAS_IN_NAME = re.compile(r"(.*?)(?:\[(.*)\])?")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def split(line):
    """Returns the variables that a command sets, and its words."""
    words, variables = shlex.split(line, comments=True), {}
    while words and "=" in words[0]:
        variables.update([words.pop(0).split("=", 1)])
    return variables, words


class Reader:
    """Has a method for each language that a block may be in."""

    def __init__(self, page, capfd, monkeypatch):
        self.page, self.capfd, self.monkeypatch = page, capfd, monkeypatch
        self.names, self.installed = {"__name__": "example"}, None

    def python(self, source, line):
        # Blank lines first, so that a traceback gives the page's own line numbers.
        exec(compile("\n" * line + source, str(self.page), "exec"), self.names)

    def text(self, source, line):
        """Is no code."""

    def toml(self, source, line):
        Path("fedplug.toml").write_text(source)
        assert main(["plugins", "--check"]) == 0

    def console(self, source, line):
        assert source.startswith("$ ")
        for command, shown in COMMAND.findall(source):
            self.capfd.readouterr()
            status = self._run(command)
            output, errors = self.capfd.readouterr()
            if status:
                output += f"{errors}[exit status {status}]\n"
            matches = doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
            assert matches or not (shown or status), f"$ {command}\n{output}"
            assert not status or shown.endswith(f"[exit status {status}]\n"), output

    def sh(self, source, line):
        for command in source.replace("\\\n", "").splitlines():
            match split(command)[1]:
                case ["fedplug", *arguments]:  # An unknown option is refused before the help.
                    assert main([*arguments, "--help"]) == 0, command
                case ["make", *targets]:
                    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
                case ["pip", "install", requirement]:
                    folder, extras = EXTRAS_IN_NAME.fullmatch(requirement).groups()
                    assert (ROOT / folder / "pyproject.toml").is_file(), command
                    assert not extras or set(extras.split(",")) <= set(EXTRAS), command
                case ["python", script, *_] | [script, *_] if "/" in script:
                    assert script.startswith(".venv/") or (ROOT / script).is_file(), command
                case words:
                    assert not words or words[0] in ("python", "ray"), f"Cannot check: {command}"

    def _run(self, command):
        variables, words = split(command)
        if words[0] == "cd":
            return os.chdir(words[1])
        if words[0] == "pip":
            self.installed = self.installed or scratch_environment(Path(".venv").resolve())
        if words[0] == "fedplug" and not self.installed and "|" not in words:
            with self.monkeypatch.context() as patch:  # Saves starting Python and TensorFlow.
                for name, value in variables.items():
                    patch.setenv(name, value)
                return main(words[1:])
        python = shlex.quote(str(self.installed or sys.executable))
        tools = [
            f'{tool}() {{ {python} -m {tool} "$@"; }}' for tool in ("fedplug", "pip", "pytest")
        ]
        environment = {
            **os.environ,
            "FEDPLUG_DISABLE": ",".join(DISABLED),
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one as the value of "isolate".
            "PIP_NO_DEPS": "1",
            "PIP_NO_INDEX": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        script = "\n".join([*tools, command])
        return subprocess.run(["bash", "-o", "pipefail", "-c", script], env=environment).returncode


def scratch_environment(folder):
    """Makes an environment that sees this one's packages, and returns its interpreter."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    lines = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages()]
    (packages / "outer.pth").write_text("".join(lines))
    return folder / "bin" / "python"


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """Afterwards, forgets the modules that a page wrote there and imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for package in tmp_path.glob("*/src/*"):
        sys.modules.pop(package.name, None)


@each_page
def test_a_pages_blocks_work(page, empty_folder, capfd, monkeypatch):
    text, reader = page.read_text(), Reader(page, capfd, monkeypatch)
    assert not re.search(r"```|\n\n {4}\S", BLOCK.sub("", text)), "A block would go untested."
    for block in BLOCK.finditer(text):
        language, file, source = block.groups()
        if file:
            with Path(file).open("a") as stream:
                stream.write(source)
        else:
            getattr(reader, language)(source, text.count("\n", 0, block.start(3)))


@each_page
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs/index.md").read_text()
    missing = [page.name for page in ROOT.glob("docs/*.md") if f"]({page.name})" not in index]
    assert missing == ["index.md"]

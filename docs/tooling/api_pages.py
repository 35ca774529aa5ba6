"""An MkDocs hook that writes a reference page for each public module.

It asks the running facade, since the source does not say which names the plugins export.
"""

import inspect
import logging

from mkdocs.structure.files import File

import fedplug
import fedplug.values

_log = logging.getLogger("mkdocs.hooks.api_pages")


def _pages(path, module, names):
    """Yields the public path and the text of the module's page, and of those under it."""
    summary = inspect.getdoc(module).removeprefix(f"`{path}`").lstrip(":. ")
    text = f"# `{path}`\n\n{summary[0].upper()}{summary[1:]}\n"
    below = {}
    for name in sorted(names):
        member = getattr(module, name)
        if inspect.ismodule(member):
            below[f"{path}.{name}"] = member
            continue
        if not member.__doc__:
            _log.warning("%s.%s has no docstring.", path, name)
        text += f"\n::: {module.__name__}.{name}\n"
    yield path, text
    for name, member in below.items():
        if not name.endswith("_pb2"):  # Its schema documents it.
            yield from _pages(name, member, member.__all__)


_PAGES = dict(_pages("fedplug", fedplug, {*dir(fedplug), "values"}))


def on_config(config):
    config.nav[-1]["API"] += [{path: f"api/{path}.md"} for path in _PAGES]


def on_files(files, config):
    for path, text in _PAGES.items():
        files.append(File.generated(config, f"api/{path}.md", content=text))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        return markdown + "".join(f"\n- [`{path}`](api/{path}.md)" for path in _PAGES)
    return markdown

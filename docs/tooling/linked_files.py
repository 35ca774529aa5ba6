"""An MkDocs hook that gives a page, under source/, to each file outside docs/ that is linked to.

So a relative link works both in the repository and in the site.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

_DOCS = Path(__file__).resolve().parent.parent
_CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|(?<=\]\()(?P<target>[\w./-]+)(?=[#)])", re.DOTALL)


def _uri(path):
    if path.is_relative_to(_DOCS):
        return path.relative_to(_DOCS).as_posix()
    return f"source/{path.relative_to(_DOCS.parent).as_posix().removesuffix('.md')}.md"


def on_files(files, config):
    paths = [_DOCS / file.src_uri for file in files.documentation_pages() if not file.generated_by]

    def relinked(path):
        def relink(match):
            if not match["target"] or not (target := path.parent / match["target"]).is_file():
                return match[0]
            target = target.resolve()
            if target not in paths and not target.is_relative_to(_DOCS):
                paths.append(target)
            return os.path.relpath(_uri(target), Path(_uri(path)).parent)

        return _CODE_OR_LINK.sub(relink, path.read_text("utf-8"))

    for path in paths:  # It grows as links are found.
        if path.suffix == ".md":
            text = relinked(path)
        else:
            text = f"# `{path.name}`\n\n````{path.suffix[1:]}\n{path.read_text('utf-8')}````\n"
        if file := files.get_file_from_path(_uri(path)):
            file.content_string = text
        else:
            files.append(File.generated(config, _uri(path), content=text))

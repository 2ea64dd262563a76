"""Links that were written for the repository, made to work on the site."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from website.other_files import is_readable

_OUTSIDE_PICTURE = re.compile(r"!\[([^\]]*)\]\(https?://[^)]*\)")
# Code comes first, and is passed over: what looks like a link in there is not one.
_CODE_OR_LINK = re.compile(
    r"^```.*?^```|`[^`\n]+`|(?P<before>\]\(|<img [^>]*?src=\")(?P<path>[^\s()#:\"]+)(?=[)#\" ])",
    re.DOTALL | re.MULTILINE,
)


def page_name(path: Path, root: Path) -> str:
    """The name of a repository's file or folder among Sphinx's sources."""
    name = path.relative_to(root).as_posix()
    if name in ("README.md", "."):
        return "index.md"
    if path.suffix in (".md", ".ipynb") or not (path.is_dir() or is_readable(path)):
        return name
    # Web hosts hide names that start with a dot.
    return "files/" + "/".join(part.lstrip(".") for part in name.split("/")) + ".md"


@dataclass
class Links:
    root: Path
    pages: set[Path]
    others: list[Path] = field(default_factory=list)
    """What the pages link to, apart from each other."""

    def rewrite(self, markdown: str, page: Path) -> str:
        def relink(match: re.Match[str]) -> str:
            if not match["path"]:
                return match[0]
            target = (page.parent / unquote(match["path"])).resolve()
            if not (target.exists() and target.is_relative_to(self.root)):
                return match[0]  # Sphinx reports it, with its line.
            if target not in (*self.pages, *self.others, self.root):
                self.others.append(target)
            here = posixpath.dirname("/" + page_name(page, self.root))
            there = "/" + page_name(target, self.root)
            return match["before"] + quote(posixpath.relpath(there, here))

        # A badge would be a request to another host. Its words do as well.
        return _CODE_OR_LINK.sub(relink, _OUTSIDE_PICTURE.sub(r"\1", markdown))

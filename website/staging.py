"""Sphinx's sources: the repository's pages, copied into the same layout so that links hold."""

import json
import shutil
from pathlib import Path

from website import api, chapters, navigation
from website.links import Links, page_name
from website.other_files import as_page


def stage(root: Path, source: Path) -> None:
    def write(name: str, text: str) -> None:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text, encoding="utf-8")

    root = root.resolve()
    notebooks = sorted(root.glob("notebooks/*.ipynb"))
    docs = sorted(set(root.glob("docs/**/*.md")) - set(root.glob("docs/**/.*/*.md")))
    docs += [path for name in ("data/README.md", "CHANGELOG.md") if (path := root / name).exists()]
    readme = root / "README.md"
    links = Links(root, {readme, *notebooks, *docs})

    for path in notebooks:
        notebook = chapters.for_reading(json.loads(_read(path)))
        for cell in notebook["cells"]:
            if cell["cell_type"] == "markdown":
                cell["source"] = links.rewrite("".join(cell["source"]), path)
        write(page_name(path, root), json.dumps(notebook))
    for path in docs:
        write(page_name(path, root), links.rewrite(_read(path), path))
    reference = api.pages(root / "course_utils")
    for name, text in reference.items():
        write(name, text)
    names = [*(page_name(path, root) for path in notebooks + docs), *reference]
    write("index.md", links.rewrite(_read(readme), readme) + navigation.menu(names, _read(readme)))

    # A linked page may link to further files, which join the list while it is being read.
    for path in links.others:
        name = page_name(path, root)
        if name.endswith(".md"):
            text = links.rewrite(_read(path), path) if path.suffix == ".md" else as_page(path, root)
            write(name, "---\norphan: true\n---\n" + text)
        else:
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, source / name)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")

"""Write each chapter's set-up cell and Colab badge, from `address` in pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path

import nbformat
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parent.parent
_GITHUB = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_BADGE = "![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)"
_SET_UP = """\
# @title Set-up: installs the course if it is missing, as on Colab
import importlib.util
import subprocess
import sys
{imports}
if not importlib.util.find_spec("course_utils"):
{find_source}
    pip = subprocess.run([sys.executable, "-m", "pip", "install", source], capture_output=True)
    assert pip.returncode == 0, pip.stderr.decode(errors="replace")
    for name in [name for name in sys.modules if name.startswith("chardet")]:
        del sys.modules[name]  # Colab has loaded the older one that pip has just replaced."""
_FIND_UPLOAD = """\
    uploads = [*Path().glob("fine?tuning?mechanics*.whl"), *Path().glob("*mechanics*.zip")]
    assert uploads, "Upload the course's wheel or zip to the Files pane, then run this cell again."
    source = max(uploads, key=lambda path: path.stat().st_mtime).resolve()"""


def read_repository(root: Path) -> str | None:
    """`OWNER/NAME`, or None while the project has no address."""
    settings = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    if not (address := settings["tool"]["ft-course"]["address"].strip()):
        return None
    if not (match := _GITHUB.fullmatch(address)):
        sys.exit(
            f"The address is {address!r}. Colab opens notebooks only from GitHub, so write it as "
            "https://github.com/OWNER/NAME, or leave it empty."
        )
    return match[1]


def with_address(notebook: NotebookNode, name: str, repository: str | None) -> NotebookNode:
    """With a badge and a set-up cell after the title, in place of any that it had."""
    if repository:
        source = f'    source = "git+https://github.com/{repository}"'
        code = _SET_UP.format(imports="", find_source=source)
    else:
        code = _SET_UP.format(imports="from pathlib import Path\n", find_source=_FIND_UPLOAD)
    folded = {"tags": ["install"], "cellView": "form", "jupyter": {"source_hidden": True}}
    cells = [nbformat.v4.new_code_cell(code, id="install", metadata=folded)]
    if repository:
        badge = f"[{_BADGE}]({_colab_link(repository, name)})"
        cells.insert(0, nbformat.v4.new_markdown_cell(badge, id="badge"))
        cells[0].metadata.tags = ["install"]
    # It prints nothing, so its count is all that a run leaves in it.
    counts = [cell.execution_count for cell in notebook.cells if cell.id == "install"]
    cells[-1].execution_count = counts[0] if counts else None
    title, *rest = (c for c in notebook.cells if "install" not in c.metadata.get("tags", []))
    return NotebookNode({**notebook, "cells": [title, *cells, *rest]})


def with_links(readme: str, repository: str | None) -> str:
    """With the line on Colab, and a link beside each chapter in the table."""
    how = (
        f"[open chapter 00]({_colab_link(repository, '00_start_here.ipynb')}) and run all"
        if repository
        else "make a zip with `git archive -o fine-tuning-mechanics.zip HEAD`, upload a chapter, "
        "drag the zip into its Files pane, and run all"
    )
    readme = re.sub(r"(?m)^(\*\*On Colab\*\*, ).*?(\. \[More\])", rf"\1{how}\2", readme)
    return re.sub(
        r"(?m)^(\| \[\d\d [^]]*\]\(notebooks/([^)]+)\))[^|]*",
        lambda row: (
            f"{row[1]} · [Colab]({_colab_link(repository, row[2])}) "
            if repository
            else f"{row[1]} "
        ),
        readme,
    )


def _colab_link(repository: str, name: str) -> str:
    return f"https://colab.research.google.com/github/{repository}/blob/main/notebooks/{name}"


def main(root: Path = ROOT) -> None:
    repository = read_repository(root)
    for path in sorted(root.glob("notebooks/*.ipynb")):
        notebook = with_address(nbformat.read(path, as_version=4), path.name, repository)
        path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    readme = root / "README.md"
    text = with_links(readme.read_text(encoding="utf-8"), repository)
    readme.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()

"""Run chapters and store their outputs: `python tools/run_notebooks.py [04 ...]`."""

import base64
import os
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from course_utils import paths

FRONT_PICTURE = paths.NOTEBOOKS.parent / "docs" / "stop-rate.png"
_WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook: NotebookNode, on_start: Callable[[int], None] = lambda _: None) -> None:
    """Run every cell, in place. `on_start` is given the kernel's process id."""
    client = NotebookClient(notebook, timeout=3600, record_timing=False)
    client.on_notebook_start = lambda **_: on_start(client.km.provisioner.pid)
    with TemporaryDirectory() as folder:  # Or chapter 13 would resume its last run.
        client.execute(cwd=folder)


def tidy(notebook: NotebookNode) -> None:
    """Drop progress bars, which are dead without their kernel and make GitHub refuse the file."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        kept: list[NotebookNode] = []
        for output in cell.get("outputs", []):
            if _WIDGET in output.get("data", {}):
                continue
            if kept and "name" in output and kept[-1].get("name") == output.name:
                kept[-1].text += output.text
            else:
                kept.append(output)
        if cell.cell_type == "code":
            cell.outputs = kept


def front_picture(notebook: NotebookNode) -> bytes:
    """The result that the README shows, from chapter 04's outputs."""
    (cell,) = (cell for cell in notebook.cells if "Either repair makes the model" in cell.source)
    return base64.b64decode(cell.outputs[-1].data["image/png"])


def main() -> None:
    os.environ.setdefault("FT_COURSE_STRICT", "1")
    for path in paths.chapters(sys.argv[1:]):
        notebook, started = nbformat.read(path, as_version=4), time.perf_counter()
        execute(notebook)
        tidy(notebook)
        nbformat.write(notebook, path)
        if path.name.startswith("04"):
            FRONT_PICTURE.write_bytes(front_picture(notebook))
        print(f"{path.name}: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()

"""A chapter as a reader without a kernel needs it."""

from collections.abc import Iterator
from typing import Any

Cell = dict[str, Any]

SLIDER_NOTE = "The code for the sliders, which need a running notebook"


def for_reading(notebook: dict[str, Any]) -> dict[str, Any]:
    cells = [shown for cell in notebook["cells"] for shown in _shown(cell)]
    # Saved widget state would make MyST-NB load its scripts from a CDN.
    metadata = {key: value for key, value in notebook["metadata"].items() if key != "widgets"}
    numbered = [{**cell, "id": f"cell-{number}"} for number, cell in enumerate(cells)]
    return {"cells": numbered, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _shown(cell: Cell) -> Iterator[Cell]:
    tags = cell["metadata"].get("tags", [])
    if "install" in tags:
        return
    if cell["cell_type"] != "code":
        yield cell
    elif "slider" in tags:
        summary = f'<details class="needs-kernel"><summary>{SLIDER_NOTE}</summary>'
        fold = f"{summary}\n\n```python\n{''.join(cell['source'])}\n```\n\n</details>"
        yield {"cell_type": "markdown", "metadata": {}, "source": fold}
    elif "exercise" in tags:
        yield {**cell, "outputs": []}  # The stored one only says to run the cell again.
    else:
        yield from _one_picture_each(cell)


def _one_picture_each(cell: Cell) -> Iterator[Cell]:
    """MyST-NB takes alt text from the cell, not the output, so each picture needs its own cell."""
    part = {**cell, "outputs": [], "metadata": dict(cell["metadata"])}
    for output in cell["outputs"]:
        if "image/png" in output.get("data", {}):
            if "mystnb" in part["metadata"]:
                yield part
                part = {**cell, "outputs": [], "metadata": {"tags": ["remove-input"]}}
            alt = output["metadata"].get("image/png", {}).get("alt")
            alt = alt or "".join(output["data"].get("text/plain", ""))
            part["metadata"]["mystnb"] = {"image": {"alt": alt}}
        part["outputs"].append(output)
    yield part

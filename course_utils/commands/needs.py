"""Which models the chapters load, read from their code so that no list can go stale."""

import argparse
import ast
import json
import re
from collections.abc import Iterable, Iterator

from course_utils import paths
from course_utils.commands import CommandError
from course_utils.core.sizes import SIZES

_HUB_NAME = re.compile(r"[A-Za-z][\w-]+/[\w.-]+")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chapters", nargs="*", metavar="NN", help="chapters (default: all)")
    parser.add_argument(
        "--size", choices=SIZES, help="default: the one that a chapter would choose here"
    )


def needed_models(numbers: Iterable[str], size: str) -> dict[str, bool]:
    """For each model's name, whether its weights are needed, and not only its tokenizer."""
    try:
        chapters = paths.chapters(numbers)
    except ValueError as error:
        raise CommandError(error) from None
    needs: dict[str, bool] = {}
    for chapter in chapters:
        for cell in json.loads(chapter.read_bytes())["cells"]:
            if cell["cell_type"] == "code" and "install" not in cell["metadata"].get("tags", []):
                for name, weights in _names(ast.parse("".join(cell["source"])), size, True):
                    needs[name] = needs.get(name, False) or weights
    return needs


def _names(node: ast.AST, size: str, weights: bool) -> Iterator[tuple[str, bool]]:
    if isinstance(node, ast.keyword) and node.arg in SIZES and node.arg != size:
        return  # The other side of a `run.pick`.
    if isinstance(node, ast.Constant) and _HUB_NAME.fullmatch(str(node.value)):
        yield str(node.value), weights
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "lab.load_tokenizer":
        weights = False
    for child in ast.iter_child_nodes(node):
        yield from _names(child, size, weights)

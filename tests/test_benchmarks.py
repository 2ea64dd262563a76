"""Nothing here is timed. It only keeps the benchmarks in step with the package."""

import inspect
import re
from importlib import import_module

import pytest

from benchmarks.chapters import BRIEF, PUBLIC
from course_utils import cli, paths
from tests.chapters import CHAPTERS, tagged

SOURCE = "".join(
    path.read_text(encoding="utf-8") for path in paths.NOTEBOOKS.parent.glob("benchmarks/*.py")
)
PACKAGES = [
    "audit",
    "context",
    "display",
    "examples",
    "exercises",
    "packing",
    "padding",
    "schedule",
    "tokens",
]


@pytest.mark.parametrize("package", ["", *(f".{name}" for name in PACKAGES)])
def test_every_public_function_is_timed(package):
    module = import_module(f"course_utils{package}")
    functions = [name for name in module.__all__ if inspect.isfunction(getattr(module, name))]
    assert [name for name in functions if not re.search(rf"\b{name}[,()]", SOURCE)] == []


def test_every_command_is_timed():
    assert [name for name in cli._COMMANDS if not re.search(f'"{name}[ "]', SOURCE)] == []


def test_overrides_name_real_settings():
    settings = dict(tagged("settings"))
    for chapter in CHAPTERS:
        names = [*PUBLIC[chapter[:2]], *re.findall(r"[A-Z_]{4,}", BRIEF[chapter[:2]])]
        assert [name for name in names if not re.search(rf"\b{name}\b", settings[chapter])] == []

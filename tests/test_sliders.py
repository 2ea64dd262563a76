"""A widget keeps its errors to itself, so nbmake would not see a slider fail."""

import ast
import itertools
from contextlib import suppress

import ipywidgets
import pytest

from course_utils.display import Picture
from tests.chapters import CHAPTERS, tagged

SLIDERS = dict(tagged("slider"))


def test_the_four_topics_have_one():
    assert [name[:2] for name in SLIDERS] == ["02", "06", "08", "10"]


@pytest.mark.parametrize("name", SLIDERS)
def test_each_end_of_each_control_draws_its_own_picture(name, monkeypatch):
    names, calls = {}, []
    # As after Run All: the chapter's last definition of each name is the one in force.
    for cell in (cell for cell in CHAPTERS[name].cells if cell.cell_type == "code"):
        for statement in ast.parse(cell.source).body:
            is_literal = isinstance(statement, ast.Assign) and isinstance(statement.value, ast.List)
            if is_literal or isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef):
                with suppress(NameError):
                    exec(ast.unparse(statement), names)
    monkeypatch.setattr(ipywidgets, "interact", lambda draw, **ends: calls.append((draw, ends)))
    exec(SLIDERS[name], names)

    ((draw, controls),) = calls
    corners = list(itertools.product(*(ends[:2] for ends in controls.values())))
    pictures = [draw(**dict(zip(controls, corner, strict=True))) for corner in corners]
    assert all(isinstance(picture, Picture) for picture in pictures)
    for control, ends in controls.items():
        assert draw(**{control: ends[0]}).png != draw(**{control: ends[1]}).png

"""`start --student` and `grade`, in real kernels."""

import re

import nbformat
import pytest

from course_utils import cli
from tests.chapters import CHAPTERS, python_blocks, tagged

RIGHT = "def pad_tokens(lengths, batch_size):\n" + "".join(
    python_blocks(text)[0].partition("\n")[2]
    for _, text in tagged("solution")
    if "def pad_tokens" in text
)


def write(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, path)
    return str(path)


def grade(capsys, *arguments):
    code = cli.main(["grade", *map(str, arguments)])
    printed = capsys.readouterr()
    assert "runs the code" in printed.err
    return code, [re.split(r"  +", line)[1:] for line in printed.out.splitlines()[1:-1]]


def test_student_copies_lack_only_solutions_and_outputs(tmp_path):
    assert cli.main(["start", str(tmp_path), "--no-launch", "--student"]) == 0
    for name, original in CHAPTERS.items():
        copy = nbformat.read(tmp_path / f"{name}.ipynb", as_version=4)
        nbformat.validate(copy)
        kept = [c for c in original.cells if "solution" not in c.metadata.get("tags", [])]
        assert [cell.source for cell in copy.cells] == [cell.source for cell in kept]
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in copy.cells)
        assert not any("<summary>Solution" in cell.source for cell in copy.cells)


def test_a_solved_chapter_passes_without_its_experiments(tmp_path, capsys):
    solutions = [python_blocks(text)[0] for name, text in tagged("solution") if "08" in name]
    code = [cell.source for cell in CHAPTERS["08_packing"].cells if cell.cell_type == "code"]
    status, rows = grade(capsys, write(tmp_path / "any name.ipynb", *code, *solutions))
    names = ["pad_tokens", "examples_cut", "place_example"]
    assert (status, rows) == (0, [[name, "passed"] for name in names])


def test_each_way_to_fail_is_told_apart(tmp_path, capsys):
    uses_earlier_cells = "def pad_tokens(a, b):\n    return int(math.fabs(helper(a, b) * ONE))"
    earlier = "import math\nONE = 1\nraise SystemExit\n" + RIGHT.replace("pad_tokens", "helper")
    write(tmp_path / "a.ipynb", earlier, uses_earlier_cells, "def examples_cut(a, b): return 0")
    write(
        tmp_path / "b.ipynb",
        "def pad_tokens(a, b) oops",
        "def examples_cut(a, b):\n    while True: pass",
        "def place_example(a, b, c): pass",
    )
    write(tmp_path / "c.ipynb", "def pad_tokens(a, b): raise ValueError('\\x1b[2J')", "input()")
    write(tmp_path / "d.ipynb", RIGHT, "import os; os._exit(1)")
    (tmp_path / "e.ipynb").write_bytes(b'{"cells": [')
    (tmp_path / "._a.ipynb").write_bytes(b"\0")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    status, rows = grade(capsys, tmp_path, "--timeout", 4)
    assert status == 1
    assert [row[1] for row in rows[:6]] == [
        *("passed", "failed", "not defined"),
        *("not defined", "failed", "not attempted"),
    ]
    assert "expected 1" in rows[1][2]
    assert "SyntaxError" in rows[3][2]
    assert rows[4][2] == "stopped after 4 s"
    assert "\\x1b[2J" in rows[6][2]
    assert rows[9] == ["pad_tokens", "failed", "the kernel died"]
    assert [row[0] for row in rows[12:]] == ["unreadable"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["nothing.ipynb", "."])
def test_no_notebook(name, tmp_path, capsys):
    assert cli.main(["grade", str(tmp_path / name)]) == 2
    assert "no notebook at" in capsys.readouterr().err

"""The set-up cell and the address. `python course.py colab` runs the cell on Colab's packages."""

import importlib.util
import shutil
import subprocess

import nbformat
import pytest

from tests.chapters import CHAPTERS, tagged
from tools import write_address

ADDRESS = "https://github.com/OWNER/NAME"


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(write_address.ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copy(write_address.ROOT / "README.md", tmp_path)
    return tmp_path


def publish(root, address):
    settings = f'[tool.ft-course]\naddress = "{address}"'
    (root / "pyproject.toml").write_text(settings, encoding="utf-8")
    write_address.main(root)
    files = [root / "README.md", *sorted(root.glob("notebooks/*.ipynb"))]
    return [path.read_text(encoding="utf-8") for path in files]


def pip_source(cell, monkeypatch, *, missing=True, status=0):
    """What the cell hands to pip."""
    calls = []

    def pip(command, **_):
        calls.append(str(command[-1]))
        return subprocess.CompletedProcess(command, status, stderr=b"no such wheel")

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", pip)
        patch.setattr(importlib.util, "find_spec", lambda _: None if missing else True)
        exec(cell.replace('"chardet"', '"no such module"'), {})
    return calls


def test_the_stored_cells_are_those_of_the_setting(clone):
    repository = write_address.read_repository(write_address.ROOT)
    stored = [clone / "README.md", *sorted(clone.glob("notebooks/*.ipynb"))]
    stored = [path.read_text(encoding="utf-8") for path in stored]
    assert publish(clone, f"https://github.com/{repository}" if repository else "") == stored


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_installs_first_and_asks_for_a_t4(name):
    notebook = CHAPTERS[name]
    assert next(cell for cell in notebook.cells if cell.cell_type == "code").id == "install"
    assert (notebook.metadata.accelerator, notebook.metadata.colab.gpuType) == ("GPU", "T4")


@pytest.mark.parametrize("ending", ["", "/", ".git"])
def test_an_address_reaches_every_chapter_and_can_be_taken_back(ending, clone, monkeypatch):
    unset = publish(clone, "")
    readme, *notebooks = publish(clone, ADDRESS + ending)
    for name, text in zip(CHAPTERS, notebooks, strict=True):
        link = f"colab.research.google.com/github/OWNER/NAME/blob/main/notebooks/{name}.ipynb)"
        _, badge, cell, *_ = nbformat.reads(text, as_version=4).cells
        assert link in badge.source
        assert link in readme
        assert pip_source(cell.source, monkeypatch) == [f"git+{ADDRESS}"]
    assert "git archive" in unset[0]
    assert "git archive" not in readme
    assert publish(clone, "") == unset


def test_an_address_that_colab_cannot_open(clone):
    with pytest.raises(SystemExit, match="only from GitHub"):
        publish(clone, "github.com/OWNER")


def test_an_upload_is_installed_only_where_the_course_is_missing(clone, monkeypatch):
    cell = nbformat.reads(publish(clone, "")[1], as_version=4).cells[1].source
    monkeypatch.chdir(clone)
    assert pip_source(cell, monkeypatch, missing=False) == []
    with pytest.raises(AssertionError, match="Upload the course"):
        pip_source(cell, monkeypatch)
    (upload := clone / "fine-tuning-mechanics (1).zip").touch()
    assert pip_source(cell, monkeypatch) == [str(upload.resolve())]
    with pytest.raises(AssertionError, match="no such wheel"):
        pip_source(cell, monkeypatch, status=1)


def test_every_chapter_has_the_same_cell():
    assert len({source for _, source in tagged("install") if "find_spec" in source}) == 1

import os
import subprocess
import sys

import pytest

from course_utils import cli, paths

ROOT = paths.NOTEBOOKS.parent


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_importing_and_help_load_nothing_heavy():
    code = "import sys, course_utils.cli; print(*sys.modules)"
    assert not {"torch", "numpy", "transformers", "jupyterlab"} & set(python("-c", code).split())
    assert "start" in python("-m", "course_utils.cli", "--help")


def test_start_keeps_a_learners_work_and_restores_what_is_missing(tmp_path, capsys):
    folder = tmp_path / "my cours€"
    assert cli.main(["start", str(folder), "--no-launch"]) == 0
    edited, deleted, *_ = sorted(folder.iterdir())
    edited.write_bytes(b"my work")
    deleted.unlink()
    assert cli.main(["start", str(folder), "--no-launch"]) == 0
    assert edited.read_bytes() == b"my work"
    assert deleted.read_bytes() == (paths.NOTEBOOKS / deleted.name).read_bytes()
    assert f"kept    {edited.name}" in capsys.readouterr().out


def test_start_opens_chapter_00_and_sets_nothing_else(tmp_path, monkeypatch):
    lab_app, calls = pytest.importorskip("jupyterlab.labapp").LabApp, []
    monkeypatch.setattr(lab_app, "launch_instance", calls.append)
    cli.main(["start", str(tmp_path)])
    assert calls == [[str(tmp_path / "00_start_here.ipynb"), f"--ServerApp.root_dir={tmp_path}"]]


def test_a_folder_that_cannot_be_made(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert cli.main(["start", str(tmp_path / "file"), "--no-launch"]) == 2
    assert "Name another folder" in capsys.readouterr().err


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--target", site, ROOT)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    python("-m", "course_utils.cli", "start", "--no-launch", **options)
    data = python("-c", "from course_utils import paths; print(paths.DATA)", **options).strip()
    assert data == str(site / "course_utils/bundled/data")
    for source, copy in ((paths.NOTEBOOKS, "my-course"), (paths.DATA, data)):
        names = {file.name for file in source.iterdir() if not file.name.startswith(".")}
        assert {file.name for file in (tmp_path / copy).iterdir()} == names

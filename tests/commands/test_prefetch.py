"""`prefetch`, and using what it made with no network."""

import json
import os
import subprocess
import sys

import huggingface_hub
import pytest
from huggingface_hub import constants

from course_utils import cli
from course_utils.commands import prefetch
from course_utils.commands.needs import needed_models

SMALL = "HuggingFaceTB/SmolLM2-135M"


def test_needs_follow_the_size_and_spare_weights_that_are_never_loaded():
    assert needed_models(["0"], "laptop") == {SMALL: True}
    assert needed_models(["00"], "gpu") == {"HuggingFaceTB/SmolLM2-360M": True}
    assert needed_models(["01"], "laptop")[SMALL] is False
    assert needed_models(["00", "01"], "laptop")[SMALL] is True


def test_the_laptop_download_is_as_small_as_the_docs_say():
    models = [prefetch._look_up(*need) for need in needed_models([], "laptop").items()]
    assert 2.5e9 < sum(size for model in models for size in model.sizes.values()) < 2.9e9


@pytest.fixture
def fake_hub(tmp_path, monkeypatch):
    """One model of two files, with a connection that can drop. It records what is asked for."""
    cache, asked, fails = tmp_path / "cache", [], set()
    model = prefetch._Model(SMALL, "c0ffee", {"config.json": 2, "model.safetensors": 3_000_000})

    def download(name, file, **_):
        asked.append(file)
        if file in fails:
            raise ConnectionError("the line dropped")
        model.snapshot(cache).mkdir(parents=True, exist_ok=True)
        (model.snapshot(cache) / file).write_bytes(b"x" * model.sizes[file])

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(prefetch, "_look_up", lambda *_: model)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return model, asked, fails


def test_it_says_the_size_first_and_resumes(fake_hub, capsys):
    _, asked, fails = fake_hub
    assert cli.main(["prefetch", "00", "--dry-run"]) == 0
    assert "3 MB must be downloaded" in capsys.readouterr().out
    assert asked == []
    fails.add("model.safetensors")
    assert cli.main(["prefetch", "00"]) == 2
    assert "the line dropped" in capsys.readouterr().err
    fails.clear()
    assert cli.main(["prefetch", "00"]) == 0
    assert asked == ["config.json", "model.safetensors", "model.safetensors"]


def test_a_damaged_stick_is_mended_and_its_other_files_are_left(fake_hub, tmp_path):
    model, stick = fake_hub[0], tmp_path / "stick"
    cli.main(["prefetch", "00", "--to", str(stick)])
    (stick / "notes.txt").write_bytes(b"mine")
    (weights := model.snapshot(stick) / "model.safetensors").write_bytes(bytes(3_000_000))
    assert cli.main(["prefetch", "00", "--to", str(stick)]) == 0
    assert weights.read_bytes() == b"x" * 3_000_000
    assert (stick / "notes.txt").read_bytes() == b"mine"


def test_a_full_disk_is_refused_before_any_download(fake_hub, monkeypatch, capsys):
    usage = prefetch.shutil.disk_usage(".")._replace(free=1_000_000)
    monkeypatch.setattr(prefetch.shutil, "disk_usage", lambda _: usage)
    assert cli.main(["prefetch", "00"]) == 2
    assert "has 1 MB free, and needs 3 MB" in capsys.readouterr().err
    assert fake_hub[1] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["prefetch", "14"], "no chapter '14'"), (["doctor", "--models", "."], "no models in")],
)
def test_bad_arguments(arguments, cause, capsys):
    assert cli.main(arguments) == 2
    assert cause in capsys.readouterr().err


def test_a_chapter_runs_from_the_stick_alone(tmp_path):
    stick = tmp_path / "my stick"
    assert cli.main(["prefetch", "00", "--to", str(stick)]) == 0
    files = [path for path in stick.rglob("*") if not path.is_dir()]
    assert not any(path.is_symlink() for path in files)
    before = {path: path.stat().st_mtime_ns for path in files}
    cli.main(["start", str(tmp_path), "--no-launch", "--student"])

    def exercise_after(name, first_line):
        """Grade the whole chapter, with a line that its first exercise cannot get past."""
        path = next(tmp_path.glob(f"{name}_*.ipynb"))
        notebook = json.loads(path.read_bytes())
        cell = next(c for c in notebook["cells"] if "exercise" in c["metadata"].get("tags", []))
        cell["source"] = first_line + "\n" + "".join(cell["source"])
        path.write_text(json.dumps(notebook), encoding="utf-8")
        command = [sys.executable, "-m", "course_utils.cli", "grade", path, "--whole"]
        empty_home = os.environ | {"HF_HOME": str(tmp_path / "home")}
        options = {"env": empty_home, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([*command, "--models", stick], **options).stdout

    assert "3 not attempted" in exercise_after("00", "assert change.high < 0")
    # The broken twin: this chapter's model is not on the stick, and must not be downloaded.
    assert "Cannot load the model" in exercise_after("08", "lab.load_tokenizer(MODEL)")
    now = {path: path.stat().st_mtime_ns for path in stick.rglob("*") if not path.is_dir()}
    assert now == before

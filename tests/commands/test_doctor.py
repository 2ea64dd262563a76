from types import SimpleNamespace

import psutil
import pytest
import torch
from huggingface_hub import constants

from course_utils import cli, lab
from course_utils.commands import doctor


@pytest.fixture(autouse=True)
def healthy(monkeypatch):
    cli.main(["prefetch", "00"])
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=9e9, total=2e10)
    )
    monkeypatch.setattr(doctor.shutil, "disk_usage", lambda _: SimpleNamespace(free=5e10))


def failures(capsys, *arguments):
    capsys.readouterr()
    status, lines = cli.main(["doctor", "00", *arguments]), capsys.readouterr().out.splitlines()
    found = {line.split()[1]: lines[n + 1] for n, line in enumerate(lines) if line[:4] == "FAIL"}
    assert status == bool(found)
    assert len(lines) == 8 + len(found)
    return found


def test_a_healthy_machine(capsys):
    assert failures(capsys) == {}


def broken(*_, **__):
    raise ImportError("DLL load failed")


def tokenizers_that_lose_windows(name, real=doctor.metadata.version):
    return "0.23.1" if name == "tokenizers" else real(name)


INTEL_MAC = SimpleNamespace(system=lambda: "Darwin", machine=lambda: "x86_64", python_version=str)
FAULTS = {
    "Python": (doctor, "platform", INTEL_MAC, "Intel Macs"),
    "Versions": (doctor.metadata, "version", tokenizers_that_lose_windows, 'install "tokenizers'),
    "Memory": (psutil, "virtual_memory", lambda: SimpleNamespace(available=1, total=2), "close"),
    "Disk": (doctor.shutil, "disk_usage", lambda _: SimpleNamespace(free=1), "Free 1 GB"),
    "Models": (constants, "HF_HUB_CACHE", "nowhere", "ft-course prefetch 00 --size laptop"),
    "Training": (lab, "train", broken, "Install the course again"),
}


@pytest.mark.parametrize("check", FAULTS)
def test_each_fault_gets_its_own_remedy(check, monkeypatch, capsys):
    *patch, remedy = FAULTS[check]
    monkeypatch.setattr(*patch)
    found = failures(capsys)
    assert list(found) == [check]
    assert remedy in found[check]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_the_gpu_size_without_a_gpu(capsys):
    assert "FT_COURSE_SIZE" in failures(capsys, "--size", "gpu")["Device"]


def test_weights_that_were_cut_short_are_not_present(tmp_path, monkeypatch):
    from safetensors.torch import save_file

    folder = tmp_path / "models--a--b/snapshots/c0ffee"
    folder.mkdir(parents=True)
    (tmp_path / "models--a--b/refs").mkdir()
    (tmp_path / "models--a--b/refs/main").write_bytes(b"c0ffee")
    for name in ("config.json", "tokenizer.json"):
        (folder / name).touch()
    save_file({"w": torch.ones(9)}, weights := folder / "model.safetensors")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert doctor._is_present("a/b", weights=True)
    weights.write_bytes(weights.read_bytes()[:-1])
    assert not doctor._is_present("a/b", weights=True)
    assert doctor._is_present("a/b", weights=False)

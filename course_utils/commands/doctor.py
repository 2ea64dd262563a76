"""Test whether this machine can run the course, and say how to mend what fails."""

import argparse
import platform
import shutil
import sys
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from course_utils.commands import CommandError, needs
from course_utils.core.escaping import printable
from course_utils.core.sizes import choose_size

_COLAB = "or use Colab, as docs/colab.md describes"
_REINSTALL = "Install the course again into a new environment; in a clone, delete .venv first"
# In GB: the hungriest chapter's peak, with a margin.
_MEMORY, _GPU_MEMORY, _WORKING_DISK = {"laptop": 4, "gpu": 9}, 14, 1
_DOWNLOAD = {"laptop": 3, "gpu": 8}


class _Result(NamedTuple):
    found: str
    remedy: str | None = None
    """Only if the check failed."""


add_options = needs.add_options


def run(options: argparse.Namespace) -> int:
    def size() -> str:  # It may import torch, whose failure is one of the things to report.
        return choose_size(options.size)

    def missing() -> list[str]:
        return _missing_models(needs.needed_models(options.chapters, size()))

    needs.needed_models(options.chapters, "laptop")  # Refuses a wrong number before the slow part.
    checks: dict[str, Callable[[], _Result]] = {
        "Python": _python,
        "Versions": _versions,
        "Device": lambda: _device(size()),
        "Memory": lambda: _memory(size()),
        "Disk": lambda: _disk(_DOWNLOAD[size()] if missing() else 0),
        "Models": lambda: _models(missing(), size(), options.chapters),
        "Training": _training_step,
    }
    failures = 0
    for name, check in checks.items():
        try:
            result = check()
        except CommandError:
            raise
        except Exception as error:  # Whatever breaks here would have broken a chapter.
            cause = " ".join(str(error).split())[:300]
            result = _Result(f"{type(error).__name__}: {cause}", f"{_REINSTALL}, {_COLAB}.")
        print(f"{'FAIL' if result.remedy else 'ok':5}{name:9}{printable(result.found)}", flush=True)
        if result.remedy:
            print(f"{'':14}Remedy: {result.remedy}")
            failures += 1
    print(f"{failures} of {len(checks)} checks failed." if failures else "This machine is ready.")
    return int(failures > 0)


def _python() -> _Result:
    found = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        return _Result(
            found,
            f"torch has no build for Intel Macs. On Apple silicon, get an arm64 Python; {_COLAB}.",
        )
    is_known = (3, 13) <= sys.version_info[:2] <= (3, 15)
    return _Result(found, None if is_known else f"Install Python 3.15, {_COLAB}.")


def _versions() -> _Result:
    from packaging.requirements import Requirement

    found, wrong = {}, []
    for needed in map(Requirement, metadata.requires("fine-tuning-mechanics") or ()):
        if needed.marker is None:
            try:
                found[needed.name] = version = metadata.version(needed.name)
            except metadata.PackageNotFoundError:
                found[needed.name] = version = "missing"
            if version == "missing" or not needed.specifier.contains(version, prereleases=True):
                wrong.append(needed)
    shown = [needed.name for needed in wrong] or ["torch", "transformers", "peft", "datasets"]
    command = " ".join(f'"{needed}"' for needed in wrong)
    return _Result(
        ", ".join(f"{name} {found[name]}" for name in shown),
        f"Run: python -m pip install {command}" if wrong else None,
    )


def _device(size: str) -> _Result:
    import torch

    smaller = "Set FT_COURSE_SIZE to laptop, or size= in each chapter's settings cell."
    if not torch.cuda.is_available():
        found = f"the CPU, with {torch.get_num_threads()} threads; size {size}"
        remedy = f"The gpu size needs a CUDA card and a CUDA build of torch. {smaller}"
        return _Result(found, remedy if size == "gpu" else None)
    memory = torch.cuda.get_device_properties(0).total_memory / 1e9
    is_small = size == "gpu" and memory < _GPU_MEMORY
    return _Result(
        f"{torch.cuda.get_device_name()}, with {memory:.0f} GB; size {size}",
        f"The gpu size may need {_GPU_MEMORY} GB. {smaller}" if is_small else None,
    )


def _memory(size: str) -> _Result:
    import psutil

    memory = psutil.virtual_memory()
    remedy = f"Free {_MEMORY[size]} GB: close other programs and idle kernels, {_COLAB}."
    return _Result(
        f"{memory.available / 1e9:.1f} GB free of {memory.total / 1e9:.0f}",
        remedy if memory.available / 1e9 < _MEMORY[size] else None,
    )


def _disk(to_download: int) -> _Result:
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE).absolute()
    here, there = (
        shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
        / 1e9
        for folder in (Path.cwd(), cache)
    )
    found = f"{here:.1f} GB free here, and {there:.1f} GB for models in {cache}"
    if here < _WORKING_DISK:
        return _Result(found, f"Free {_WORKING_DISK} GB here, for checkpoints.")
    remedy = f"Free {to_download} GB there, or set HF_HUB_CACHE to a folder on another disk."
    return _Result(found, remedy if there < to_download else None)


def _models(missing: list[str], size: str, chapters: list[str]) -> _Result:
    if not missing:
        return _Result("all present")
    command = " ".join(["ft-course prefetch", *chapters, "--size", size])
    return _Result(
        f"missing or damaged: {', '.join(missing)}",
        f"Run `{command}`, or name your class's folder with --models. Otherwise each chapter "
        "downloads its own.",
    )


def _missing_models(needed: dict[str, bool]) -> list[str]:
    return [name for name, weights in needed.items() if not _is_present(name, weights)]


def _is_present(name: str, weights: bool) -> bool:
    from huggingface_hub import try_to_load_from_cache
    from safetensors import SafetensorError, safe_open

    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return False
    folder = Path(config).parent
    if not any((folder / file).exists() for file in ("tokenizer.json", "vocab.txt")):
        return False
    if not weights:
        return True
    try:
        with safe_open(folder / "model.safetensors", "np"):  # It refuses a file that is cut short.
            return True
    except (OSError, SafetensorError):
        return False


def _training_step() -> _Result:
    """On a tiny random model, so that it needs no download."""
    import math

    from transformers import AutoConfig, AutoModelForCausalLM, default_data_collator

    from course_utils import lab

    lab.silence_harmless_notices()
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = AutoConfig.for_model("llama", num_hidden_layers=2, vocab_size=64, **shape)
    model = lab.add_lora(AutoModelForCausalLM.from_config(config).to(lab.device()))
    rows, started = [{"input_ids": [3, 4, 5], "labels": [3, 4, 5]}], time.perf_counter()
    (loss,) = lab.train(model, rows, default_data_collator, 1, logging_nan_inf_filter=False)
    found = f"one LoRA step in {time.perf_counter() - started:.1f} s, at a loss of {loss:.2f}"
    return _Result(found, None if math.isfinite(loss) else f"{_REINSTALL}, {_COLAB}.")

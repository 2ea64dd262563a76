"""The size and the seeds of one run of a chapter."""

import os
from dataclasses import dataclass

import datasets
import torch
import transformers

from course_utils.core.sizes import choose_size
from course_utils.lab.hardware import device
from course_utils.lab.notices import silence_harmless_notices


@dataclass(frozen=True)
class Run:
    """The size and the seeds at which a chapter runs."""

    size: str
    seeds: tuple[int, ...]

    def pick[Choice](self, *, laptop: Choice, gpu: Choice) -> Choice:
        """The value for this run's size."""
        return laptop if self.size == "laptop" else gpu


def start(size: str | None = None) -> Run:
    """Choose the size: the argument, else `FT_COURSE_SIZE`, else `gpu` if there is one.

    `laptop` runs each experiment with one seed and `gpu` with three, from `FT_COURSE_SEED` or 0.
    """
    # On several cards, Trainer would silently multiply each batch size by their number.
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    size = choose_size(size)
    first = os.environ.get("FT_COURSE_SEED", "").strip() or "0"
    if not first.isdecimal():
        raise ValueError(f"FT_COURSE_SEED is {first!r}. Set it to a whole number, or unset it.")
    run = Run(size, tuple(range(int(first), int(first) + (1 if size == "laptop" else 3))))

    transformers.set_seed(run.seeds[0])
    datasets.disable_progress_bars()  # A chapter's data is encoded before a bar could move.
    silence_harmless_notices()
    where = torch.cuda.get_device_name() if device() == "cuda" else "the CPU"
    print(
        f"Size {size} on {where}, seed{'s' * (len(run.seeds) > 1)} {', '.join(map(str, run.seeds))}"
        f" (torch {torch.__version__}, transformers {transformers.__version__})"
    )
    return run

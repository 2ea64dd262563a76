"""Running a model on rows of unequal length without changing it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import torch
from tqdm.auto import tqdm

from course_utils.core.kernels import fast_kernels
from course_utils.core.probing import keeping_modes


def pad(
    rows: Sequence[Sequence[int]],
    value: int,
    side: Literal["left", "right"] = "right",
    multiple_of: int = 1,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Stack rows into (rows, longest), with a mask of 1s that comes from lengths and not ids."""
    width = -(-max(map(len, rows)) // multiple_of) * multiple_of
    padded = np.full((len(rows), width), value, dtype=np.int64)
    mask = np.zeros_like(padded)
    for index, row in enumerate(rows):
        place = slice(len(row)) if side == "right" else slice(width - len(row), None)
        padded[index, place] = row
        mask[index, place] = 1
    return torch.from_numpy(padded), torch.from_numpy(mask)


def tokens_per_batch(model: Any) -> int:
    """A CPU is fastest while a batch's activations fit its cache, and a GPU when it is full."""
    return 1024 if model.device.type == "cpu" else 4096


def batches_by_length(
    lengths: Sequence[int], description: str, *, max_rows: int = 64, max_tokens: int | None = None
) -> Iterator[list[int]]:
    """Yield row numbers in batches of similar length, with a progress bar once it gets long.

    The longest come first, so that a lack of memory shows at once.
    """
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    with tqdm(total=len(order), desc=description, leave=False, delay=1) as bar:
        done = 0
        while done < len(order):
            fitting = max_rows if max_tokens is None else max_tokens // max(1, lengths[order[done]])
            batch = order[done : done + max(1, min(max_rows, fitting))]
            yield batch
            done += len(batch)
            bar.update(len(batch))


@contextmanager
def without_dropout(model: torch.nn.Module) -> Iterator[None]:
    """Run in evaluation mode on the fast kernels, then put each module back in the mode it had."""
    with keeping_modes(model), fast_kernels(model):
        model.eval()
        yield


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    with without_dropout(model), torch.no_grad():
        yield

"""Measuring what the installed `Trainer` does with a stream that ends in mid-update."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from tempfile import TemporaryDirectory

import torch

_LAUNCHER = ("RANK", "WORLD_SIZE", "MASTER_", "ACCELERATE_", "TORCHELASTIC", "PMI_", "OMPI_")


@cache
def steps_a_streams_last_batches() -> bool:
    """In a process of its own: a `Trainer` made here would reset the caller's seeds and devices."""
    alone = {k: v for k, v in os.environ.items() if not any(word in k for word in _LAUNCHER)}
    command = [sys.executable, "-P", __file__]
    probe = subprocess.run(command, env=alone, capture_output=True)
    if probe.returncode:
        raise RuntimeError(f"Trainer failed on a stream: {probe.stderr.decode(errors='replace')}")
    return probe.stdout.split()[-1] == b"01201"


class _Stream(torch.utils.data.IterableDataset):
    def __iter__(self) -> Iterator[dict[str, int]]:
        return ({"number": number} for number in range(3))


class _Counter(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), ""

    def forward(self, number: torch.Tensor) -> dict[str, torch.Tensor]:
        self.seen += str(number.item())
        return {"loss": self.weight**2}


def _examples_in_three_updates() -> str:
    """Updates of two from a stream of three should take 01, 2 and 01."""
    from transformers import Trainer, TrainingArguments

    model, sizes = _Counter(), {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
    with TemporaryDirectory() as folder:
        args = TrainingArguments(folder, max_steps=3, use_cpu=True, save_strategy="no", **sizes)
        Trainer(model, args, train_dataset=_Stream()).train()
    return model.seen


if __name__ == "__main__":
    print(f"\n{_examples_in_three_updates()}")

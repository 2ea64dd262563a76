"""A short, quiet run of the real `Trainer`."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

from tqdm.auto import tqdm
from transformers import (
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerCallback,
)
from transformers.utils.notebook import NotebookProgressCallback

from course_utils.core.kernels import fast_kernels
from course_utils.lab.arguments import training_arguments


def train(
    model: Any,
    rows: Any,
    collator: Callable[..., Any] | None,
    steps: int,
    *,
    seed: int = 0,
    batch_size: int = 8,
    learning_rate: float = 2e-3,
    trainer_class: Any = Trainer,
    **arguments: Any,
) -> list[float]:
    """Train in place for `steps` updates, and return the loss that `Trainer` logged for each.

    The seed fixes the order of the rows. `arguments` go to `TrainingArguments`. The rate suits
    a run of a few dozen steps on a small model; a real run wants about a tenth of it.
    """
    with TemporaryDirectory() as scratch:
        settings = {
            "output_dir": scratch,
            "max_steps": steps,
            "per_device_train_batch_size": batch_size,
            "learning_rate": learning_rate,
            "seed": seed,
            "data_seed": seed,
            "logging_steps": 1,
            "save_strategy": "no",
        }
        args = training_arguments(model, **{**settings, **arguments})
        return run_quietly(trainer_class(model, args, data_collator=collator, train_dataset=rows))


def run_quietly(trainer: Trainer, checkpoint: str | None = None) -> list[float]:
    """`trainer.train()` with a plain bar and no printing. It returns the logged losses."""
    for printer in (PrinterCallback, ProgressCallback, NotebookProgressCallback):
        trainer.remove_callback(printer)
    with tqdm(desc="Training", leave=False) as bar, fast_kernels(trainer.model.train()):
        trainer.add_callback(_Progress(bar))
        try:
            trainer.train(checkpoint)
        finally:
            trainer.remove_callback(_Progress)
    # Trainer leaves its autocast on the model, which would round every later measurement.
    trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    vars(trainer.model).pop("_is_accelerate_prepared", None)
    trainer.model.eval()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


class _Progress(TrainerCallback):
    def __init__(self, bar: tqdm):
        self.bar = bar

    def on_step_end(self, _: Any, state: Any, *__: Any, **___: Any) -> None:
        self.bar.total = state.max_steps
        self.bar.update(state.global_step - self.bar.n)

"""Whether several small batches give one large batch's gradient, and making them do so."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course_utils.core.probing import (
    borrowing,
    coarsest_type,
    same_randomness,
    twin,
    twin_trainer,
    unwrapped,
)
from course_utils.core.rows import IGNORE
from course_utils.tokens.label_checks import own_copy

Batch = Mapping[str, Any]


class AccumulationCheck(NamedTuple):
    """How an accumulated update compares with one large batch's."""

    matches: bool
    scale: float
    """The accumulated gradient's length, over the large batch's."""
    angle: float
    """How far apart the two are once both have length 1. A mean of means shows here."""
    loss: float
    """As it would be logged."""
    large_batch_loss: float


def check_accumulation(
    trainer: Any, rows: Sequence[Mapping[str, Any]] | None = None, *, collator: Any = None
) -> AccumulationCheck:
    """Take one update's gradient twice, by the trainer's own code: row by row, and all at once.

    `rows` default to the first four, and `collator` to the loader's.
    They need unequal numbers of targets to show a mean of means.
    Dropout is off, only the last few weights are compared, and nothing is left changed.
    """
    with same_randomness():
        probe = twin_trainer(trainer)
        probe.accelerator.native_amp = False  # With no scaler, fp16 would lose small gradients.
        loader = probe.get_train_dataloader()
        rows = list(islice(loader.dataset, 4) if rows is None else rows)
        if len(rows) < 2:
            raise ValueError(f"Accumulation needs two or more rows to check, not {len(rows)}.")
        collate = collator or loader.collate_fn
        whole = collate([own_copy(row) for row in rows])
        parts = _split(whole, len(rows)) or [collate([own_copy(row)]) for row in rows]
        (loss, found), (large_loss, expected) = (_update(probe, x) for x in (parts, [whole]))
    if not (expected.norm() > 0 and found.isfinite().all() and expected.isfinite().all()):
        raise ValueError("These rows give no gradient, or none that is finite. Check their labels.")
    scale = (found.norm() / expected.norm()).item()
    angle = (found / found.norm() - expected / expected.norm()).norm().item()
    rounding = 0.005 if torch.finfo(coarsest_type(trainer.model)).bits > 16 else 0.15
    return AccumulationCheck(max(abs(scale - 1), angle) < rounding, scale, angle, loss, large_loss)


def _split(batch: Batch, count: int) -> list[Batch]:
    """Its rows with their padding, which is then no cause of a difference. Empty if it has none."""
    if not all(isinstance(x, Tensor) and x.shape[:1] == (count,) for x in batch.values()):
        return []
    return [{name: x[row : row + 1] for name, x in batch.items()} for row in range(count)]


def _update(trainer: Any, batches: list[Batch]) -> tuple[float, Tensor]:
    trainable = [values for values in trainer.model.parameters() if values.requires_grad]
    # The backward pass can then stop at the last layer, and needs no second model's memory.
    watched = [values for values in trainable if values.numel() <= 2**22][-8:] or trainable[-1:]
    with borrowing(trainer.model, watched):
        given = (dict(batch) for batch in batches)
        group, targets = trainer.get_batch_samples(given, len(batches), trainer.args.device)
        trainer.current_gradient_accumulation_steps = len(group)
        trainer.args = _with_accumulation(trainer.args, len(group))
        loss = sum(trainer.training_step(trainer.model, batch, targets).item() for batch in group)
        gradients = [w.grad.flatten().cpu().double() for w in watched if w.grad is not None]
    return loss, torch.cat([torch.zeros(1), *gradients])


def _with_accumulation(args: Any, steps: int) -> Any:
    """For a `compute_loss` that divides by this setting itself."""
    args = twin(args)
    args.gradient_accumulation_steps = steps
    return args


def repair_accumulation(trainer: Any) -> Any:
    """Weigh each batch's mean loss by its share of the update's targets. Returns the trainer.

    It suits any `compute_loss` that gives the mean over a batch's targets when it is passed no
    `num_items_in_batch`, as every model's own loss does.
    """
    if not isinstance(trainer, _WeighedByTargets):
        trainer.__class__ = type(type(trainer).__name__, (_WeighedByTargets, type(trainer)), {})
    # Either stops Trainer from dividing again: the first in newer releases, the second in older.
    trainer.loss_is_scaled_for_ga = trainer.model_accepts_loss_kwargs = True
    return trainer


class _WeighedByTargets:
    model: Any
    accelerator: Any

    def get_batch_samples(self, source: Any, count: int, device: Any) -> tuple[list[Batch], Any]:
        batches, _ = super().get_batch_samples(source, count, device)  # type: ignore[misc]
        if not batches:
            return batches, None
        own = torch.tensor(float(sum(map(self._targets, batches))), device=device)
        return batches, self.accelerator.reduce(own, "mean")  # As the gradients will be.

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        is_update = num_items_in_batch is not None and not return_outputs
        targets = self._targets(inputs) if is_update else 0  # Before the loss can pop the labels.
        loss = super().compute_loss(model, inputs, return_outputs=return_outputs)  # type: ignore[misc]
        if not is_update:
            return loss
        # The mean of no targets is NaN.
        return loss * (targets / float(num_items_in_batch)) if targets else loss.nan_to_num() * 0

    def _targets(self, batch: Batch) -> int:
        if "labels" not in batch:
            raise ValueError("Targets are counted from a batch's 'labels', and it has none.")
        model = unwrapped(self.model)
        is_decoder = model.can_generate() and not model.config.is_encoder_decoder
        labels = batch.get("shift_labels", batch["labels"][..., int(is_decoder) :])
        return int((labels != IGNORE).sum())

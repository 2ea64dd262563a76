"""Finding out at once, and not in an hour, whether the largest batch fits."""

from typing import Any

import numpy as np
import torch

from course_utils.core.probing import borrowing, same_randomness, twin_trainer
from course_utils.schedule.budgets import equivalent_settings
from course_utils.schedule.plans import plan_run


def try_longest_batch(trainer: Any) -> None:
    """Run the longest rows forwards and backwards, with no update.

    If they do not fit, the error gives settings that keep the run the same. On a CPU, the system
    may end the process before that.
    """
    data, args = trainer.train_dataset, trainer.args
    longest = np.argsort([len(row["input_ids"]) for row in data])[-args.train_batch_size :]
    learning = [weights for weights in trainer.model.parameters() if weights.requires_grad]
    try:
        with same_randomness(), borrowing(trainer.model, learning, training=True):
            probe = twin_trainer(trainer)
            loader = probe.get_train_dataloader()
            batch = loader.collate_fn([loader.dataset[int(row)] for row in longest])
            probe.current_gradient_accumulation_steps = 1
            with probe.accelerator.autocast():
                probe.training_step(trainer.model, batch)
        return
    except RuntimeError as error:
        if not any(words in str(error) for words in ("out of memory", "DefaultCPUAllocator")):
            raise
    torch.cuda.empty_cache()  # Out here, where the error no longer holds the batch's tensors.
    raise MemoryError(f"The longest batch does not fit in memory. {_remedy(trainer)}")


def _remedy(trainer: Any) -> str:
    args, size = trainer.args, trainer.args.per_device_train_batch_size
    is_checkpointed = any(
        vars(module).get(f"{kind}_checkpointing")
        for module in trainer.model.modules()
        for kind in ("activation", "gradient")
    )
    if size == 1 and is_checkpointed:
        return "It is one row, with checkpointing on. Lower `max_length`, or take a smaller model."
    plan = plan_run(args, len(trainer.train_dataset), args.world_size)
    same = equivalent_settings(plan, largest_batch=max(1, size // 2))
    return (
        f"The same run needs less with a batch size of {same['per_device_train_batch_size']}, an "
        f"accumulation of {same['gradient_accumulation_steps']} and activation checkpointing "
        f"{'on' if size == 1 or is_checkpointed else 'off'}."
    )

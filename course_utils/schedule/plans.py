"""`plan_run`: what `Trainer` will do, worked out without a model."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import TrainingArguments, get_scheduler

from course_utils.core.arguments import require_count
from course_utils.schedule.events import Events, list_events
from course_utils.schedule.passes import Pass, one_pass
from course_utils.schedule.stream_probe import steps_a_streams_last_batches


class OlderTrainer(ValueError):
    """The installed `Trainer` may not do what would be planned, so there is no plan."""


@dataclass(frozen=True)
class RunPlan:
    """What a run will do: its updates, the examples that it sees, its rates and its events."""

    total_updates: int
    warmup_updates: int
    """As asked for. It may outlast the run, and the `constant` schedule ignores it."""
    examples_seen: int
    """With repeats, over all processes."""
    num_examples: int | None
    num_tokens: int | None
    world_size: int
    args: TrainingArguments = field(repr=False, compare=False)
    one_pass: Pass = field(repr=False)
    rate_at: Callable[[int], float] = field(repr=False, compare=False)
    """The learning rate of an update, counted from 0."""
    streaming: bool = False

    @cached_property
    def learning_rates(self) -> np.ndarray:
        """The rate that each update uses."""
        return np.fromiter(map(self.rate_at, range(self.total_updates)), float, self.total_updates)

    @cached_property
    def events(self) -> Events:
        """The updates after which `Trainer` logs, evaluates and saves."""
        return list_events(self.args, self.total_updates, self.one_pass, self.streaming)

    @property
    def examples_per_update(self) -> int:
        """In a full update, over all processes."""
        return self.one_pass.examples_per_update

    @property
    def updates_per_epoch(self) -> int | None:
        """With the smaller last one. None for a stream of unknown length."""
        return self.one_pass.updates

    @property
    def passes(self) -> float | None:
        """How many times the run goes through the data."""
        return self.examples_seen / self.num_examples if self.num_examples else None

    @property
    def never_seen(self) -> int | None:
        """At most so many, if `drop_last` drops different examples in each shuffled pass."""
        if self.num_examples is None or self.one_pass.examples is None:
            return None
        return max(0, self.num_examples - min(self.examples_seen, self.one_pass.examples))

    @property
    def repeats(self) -> int | None:
        """How many of `examples_seen` were seen before. At most, where `never_seen` is."""
        if self.num_examples is None or self.never_seen is None:
            return None
        return self.examples_seen - (self.num_examples - self.never_seen)

    @property
    def tokens_per_update(self) -> float | None:
        """On average, over the whole run."""
        if self.num_tokens is None or self.passes is None:
            return None
        return self.num_tokens * self.passes / self.total_updates

    def summary(self) -> dict[str, Any]:
        """The figures that are known, ready for JSON."""
        names = ["total_updates", "warmup_updates", "updates_per_epoch", "examples_per_update"]
        names += ["tokens_per_update", "examples_seen", "passes", "never_seen", "repeats"]
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def plan_run(
    args: TrainingArguments,
    num_examples: int | None,
    world_size: int = 1,
    *,
    streaming: bool = False,
    num_tokens: int | None = None,
) -> RunPlan:
    """Plan a run on `num_examples` rows, in `world_size` processes.

    For an `IterableDataset`, pass `streaming=True` with its length, or None if that is unknown:
    it is then taken never to end. `num_tokens`, in all the rows together, gives the tokens for
    each update. `auto_find_batch_size` changes the plan if it ever has to lower the batch size.
    """
    if num_examples is not None:
        require_count("num_examples", num_examples)
        num_examples = int(num_examples)
    if num_tokens is not None:
        require_count("num_tokens", num_tokens)
        num_tokens = int(num_tokens)
    args, streaming = copy.copy(args), streaming or num_examples is None
    _refuse_the_unpredictable(args, world_size)
    each = one_pass(args, num_examples, world_size, streaming)
    scheduled = args.max_steps
    if streaming and scheduled <= 0:
        raise ValueError("Trainer cannot count a stream's epochs. Set `max_steps` to 1 or more.")
    ends_mid_update = streaming and (each.batches or 0) % args.gradient_accumulation_steps
    if ends_mid_update and not steps_a_streams_last_batches():
        raise OlderTrainer(
            "This stream ends in the middle of an update, where the installed transformers "
            "loses count. Upgrade it, or set `gradient_accumulation_steps=1`."
        )
    if scheduled <= 0 and not args.num_train_epochs > 0:
        raise ValueError("Nothing would train. Set `num_train_epochs` or `max_steps` above 0.")
    if scheduled < 0:
        scheduled = math.ceil(args.num_train_epochs * each.updates)
    total, warmup = max(1, scheduled), args.get_warmup_steps(scheduled)  # max_steps=0 runs one.
    rate_at, seen = _schedule(args, warmup, scheduled), each.examples_in(total)
    return RunPlan(
        total, warmup, seen, num_examples, num_tokens, world_size, args, each, rate_at, streaming
    )


def _schedule(args: TrainingArguments, warmup: int, updates: int) -> Callable[[int], float]:
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=args.learning_rate)
    name = getattr(args.lr_scheduler_type, "value", args.lr_scheduler_type)
    try:
        scheduler = get_scheduler(name, optimizer, warmup, updates, args.lr_scheduler_kwargs)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise ValueError(
            f"Trainer could not build the {name!r} schedule ({error}). Change "
            "`lr_scheduler_kwargs` or `lr_scheduler_type`."
        ) from None
    if not isinstance(scheduler, torch.optim.lr_scheduler.LambdaLR):
        raise ValueError(
            f"The {name!r} schedule follows a metric, so its rates cannot be known beforehand. "
            "Set `lr_scheduler_type` to another, such as 'linear'."
        )
    (factor,), (peak,) = scheduler.lr_lambdas, scheduler.base_lrs
    return lambda update: float(peak * factor(update))


def _refuse_the_unpredictable(args: TrainingArguments, world_size: int) -> None:
    unplanned = {
        "deepspeed": args.deepspeed,
        "parallelism_config": args.parallelism_config,
        'train_sampling_strategy="batch_rebalance"': (
            args.train_sampling_strategy == "batch_rebalance"
        ),
        "even_batches=False": world_size > 1 and not args.accelerator_config.even_batches,
    }
    for setting, is_set in unplanned.items():
        if is_set:
            raise ValueError(f"`{setting}` changes the batches or the schedule. Plan without it.")

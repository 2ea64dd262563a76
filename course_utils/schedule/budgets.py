"""From what a run should do to the settings that do it."""

from course_utils.core.arguments import require_count
from course_utils.schedule.passes import divide_up
from course_utils.schedule.plans import RunPlan


def settings_for_budget(
    plan: RunPlan, *, examples: int | None = None, tokens: int | None = None
) -> dict[str, int]:
    """The `max_steps` with which the plan's run first has seen so many examples, or tokens."""
    if (examples is None) == (tokens is None):
        raise ValueError("Give a budget in `examples` or in `tokens`, and not both.")
    if tokens is not None:
        require_count("tokens", tokens)
        if plan.num_tokens is None or plan.num_examples is None:
            raise ValueError(
                "A budget in tokens needs a plan with `num_examples` and `num_tokens`."
            )
        examples = divide_up(tokens * plan.num_examples, plan.num_tokens)
    require_count("examples", examples)
    return {"max_steps": plan.one_pass.updates_for(int(examples or 0))}


def equivalent_settings(
    plan: RunPlan,
    *,
    largest_batch: int | None = None,
    world_size: int | None = None,
    packed_rows: int | None = None,
) -> dict[str, int]:
    """Settings that keep the plan's updates, its rates and its examples for each update.

    `largest_batch` is the most rows that fit on a device, `world_size` the new number of
    processes, and `packed_rows` the number of rows once the same examples are packed. Packed rows
    come whole, so the examples for each update are then kept as nearly as can be.
    """
    processes = plan.world_size if world_size is None else world_size
    largest = plan.args.per_device_train_batch_size if largest_batch is None else largest_batch
    require_count("world_size", processes)
    require_count("largest_batch", largest)
    rows, rest = divmod(plan.examples_per_update, processes)
    if packed_rows is not None:
        require_count("packed_rows", packed_rows)
        if plan.num_examples is None:
            raise ValueError("To allow for packing, the plan needs `num_examples`.")
        share = plan.examples_per_update / processes
        if (in_a_row := plan.num_examples / packed_rows) >= 2 * share:
            raise ValueError(
                f"A row holds {in_a_row:.1f} examples, so one for each of {processes} process(es) "
                f"is far more than the {plan.examples_per_update} of an update. Lower "
                "`max_length` in `pack`."
            )
        rows = packed_rows_per_update(share, plan.num_examples, packed_rows)
    elif rest:
        raise ValueError(
            f"{plan.examples_per_update} examples an update cannot be shared evenly among "
            f"{processes} processes. Choose a `world_size` that divides it."
        )
    settings = split_update(rows, largest)
    if plan.args.accelerator_config.split_batches:
        settings["per_device_train_batch_size"] *= processes
    return settings | {"max_steps": plan.total_updates}


def packed_rows_per_update(examples_per_update: float, examples: int, packed_rows: int) -> int:
    """The number of packed rows, at least 1, that comes nearest to so many examples."""
    return max(1, round(examples_per_update * packed_rows / examples))


def split_update(rows: int, largest_batch: int) -> dict[str, int]:
    """The largest batch size that divides an update of `rows`, and the accumulation to match."""
    require_count("rows", rows)
    require_count("largest_batch", largest_batch)
    batch = next(size for size in range(min(largest_batch, rows), 0, -1) if rows % size == 0)
    return {"per_device_train_batch_size": batch, "gradient_accumulation_steps": rows // batch}

"""Checks on the loss, the gradients and the weights' updates."""

import os
from collections.abc import Iterator
from contextlib import nullcontext

import torch

from course_utils.audit.evidence import Evidence
from course_utils.audit.report import CannotCheck, Finding, finding
from course_utils.core.probing import borrowing, is_unshared
from course_utils.schedule import check_accumulation as compare_gradients
from course_utils.schedule import share_rounded_away

_KEEP_SMALL_STEPS = ("anyprecision", "stable_adamw", "stochastic", "kahan")


def check_loss(run: Evidence) -> Iterator[Finding]:
    for name, values in run.model.named_parameters():
        is_readable = values.is_floating_point() and values.numel() and not values.is_meta
        if is_readable and not torch.stack(values.detach().aminmax()).isfinite().all():
            yield finding("loss-not-finite", "error", f"The weights {name} hold NaN or infinity.")
            return
    batches = {"a short batch": run.probe_batch()[0]}
    empty = run.scan.faults.get("no-supervised-tokens", [])
    in_update = run.source.batch_size * getattr(run.args, "gradient_accumulation_steps", 1)
    # Only an update that has no target at all divides by zero.
    if empty and (len(empty) / run.scan.total) ** in_update * run.scan.total >= 0.5 * in_update:
        rows = [run.row(empty[0])]
        batches[f"row {empty[0]}, which has no target,"] = run.probe_batch(rows)[0]
    for name, batch in batches.items():
        precision = run.trainer.accelerator.autocast() if run.trainer else nullcontext()
        with borrowing(run.model), precision:
            loss = run.loss(batch)
        if loss is None:
            raise CannotCheck("The batches have no 'labels'.")
        if not loss.isfinite().all():
            evidence = f"The loss of {name} is {loss.mean().item()}. Trainer logs that as 0."
            yield finding("loss-not-finite", "error", evidence)
            return


def check_accumulation(run: Evidence) -> Iterator[Finding]:
    run.require_trainer()
    if (steps := run.args.gradient_accumulation_steps) == 1:
        return
    for row in run.probe_rows:
        run.probe_batch([row])
    verdict = compare_gradients(run.trainer, run.probe_rows, collator=run.source.collate)
    if not verdict.matches:
        evidence = (
            f"Two accumulated batches give a gradient {verdict.scale:.2f} times as long as one "
            f"large batch's, and {verdict.angle:.2f} radians away. The loss is {verdict.loss:.3f} "
            f"against {verdict.large_batch_loss:.3f}. This run accumulates {steps}."
        )
        yield finding("accumulation-mismatch", "warning", evidence)


def check_precision(run: Evidence) -> Iterator[Finding]:
    if run.optimizer is not None:
        groups = [
            (group["params"], float(group.get("initial_lr", group["lr"] or 0)))
            for group in run.optimizer.param_groups
        ]
    elif run.args is not None:
        groups = [(list(run.model.parameters()), run.args.learning_rate)]
    elif all(w.dtype.itemsize >= 4 for w in run.model.parameters() if w.requires_grad):
        return
    else:
        raise CannotCheck("It needs the learning rate: pass `optimizer`.")
    name = f"{getattr(run.args, 'optim', '')} {getattr(run.args, 'optim_args', '')}".lower()
    has_copy = run.trainer and (run.trainer.is_deepspeed_enabled or run.trainer.is_fsdp_enabled)
    if has_copy or any(word in name for word in _KEEP_SMALL_STEPS):
        raise CannotCheck("The optimiser may keep what the weights round away.")
    tensors = [(w, rate) for weights, rate in groups for w in weights if w.requires_grad]
    if not tensors:
        raise CannotCheck("No weight is set to train.")
    lost = sum(w.numel() * share_rounded_away([w], rate) for w, rate in tensors if w.numel())
    if (share := lost / sum(w.numel() for w, _ in tensors)) > 0.5:
        weights, rate = max(tensors, key=lambda pair: pair[0].numel())
        evidence = (
            f"A step of {rate:g} leaves {share:.0%} of the {weights.dtype} weights unchanged."
        )
        yield finding("updates-lost-to-precision", "warning", evidence)


def check_processes(run: Evidence) -> Iterator[Finding]:
    run.require_trainer()
    launched, kind = (
        int(os.environ.get("WORLD_SIZE", "1")),
        run.trainer.accelerator.distributed_type,
    )
    if is_unshared(run.trainer):
        cause = "the model has been prepared for evaluation, and will not be wrapped to share them"
    elif launched > 1 and kind == "NO":
        cause = "each takes itself to be alone"
    else:
        return
    evidence = f"{launched} processes will not share their gradients: {cause}."
    yield finding("processes-train-apart", "error", evidence)

"""`audit`: run every check, and change nothing."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import torch

from course_utils.audit import attention, endings, labels, schedule, updates
from course_utils.audit.codes import CODES
from course_utils.audit.evidence import Evidence
from course_utils.audit.report import CannotCheck, Finding, Report, Skipped
from course_utils.audit.source import STREAM_SAMPLE
from course_utils.core.probing import same_randomness
from course_utils.core.tokenizing import plain_settings

Check = Callable[[Evidence], Iterator[Finding]]
CHECKS: dict[Check, tuple[str, ...]] = {
    labels.check_range: ("token-out-of-range",),
    labels.check_limit: ("past-context-limit",),
    labels.check_labels: tuple(labels.FAULTS),
    endings.check_ends: ("examples-truncated", "stop-token-missing", "stop-token-after-cut"),
    endings.check_stop_token: ("stop-token-not-configured", "stop-token-untrainable"),
    attention.check_padding: ("padding-changes-logits",),
    attention.check_future: ("future-leak",),
    attention.check_documents: ("documents-leak",),
    schedule.check_length: ("steps-override-epochs",),
    schedule.check_warmup: ("warmup-broken",),
    schedule.check_resume: ("resume-not-passed",),
    schedule.check_generation: ("generation-too-short",),
    updates.check_processes: ("processes-train-apart",),
    updates.check_accumulation: ("accumulation-mismatch",),
    updates.check_precision: ("updates-lost-to-precision",),
    updates.check_loss: ("loss-not-finite",),
}


def audit(
    trainer: Any = None,
    tokenizer: Any = None,
    dataloader: Any = None,
    *,
    model: Any = None,
    optimizer: Any = None,
) -> Report:
    """Look for the course's faults in a run, before `train()`. Nothing is changed.

    Pass a trainer, with its `tokenizer` if it holds none. For a loop of your own, call
    `audit(model, tokenizer, dataloader)`, and add `optimizer` if the weights are not in fp32.
    """
    if isinstance(trainer, torch.nn.Module):
        trainer, model = None, trainer
    if trainer is None and (model is None or dataloader is None):
        raise TypeError("Pass a trainer, or a model with its `tokenizer` and `dataloader`.")
    if trainer is not None and not hasattr(trainer, "get_train_dataloader"):
        raise TypeError(f"`audit` takes a trainer or a model, not {type(trainer).__name__}.")
    if tokenizer is None:
        collator = getattr(trainer, "data_collator", getattr(dataloader, "collate_fn", None))
        tokenizer = getattr(trainer, "processing_class", None) or getattr(
            collator, "tokenizer", None
        )
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # A processor holds one.

    with ExitStack() as stack:
        stack.enter_context(same_randomness())
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if getattr(tokenizer, "is_fast", False):  # A collator that tokenizes leaves its settings.
            stack.enter_context(plain_settings(tokenizer))
        return _run_checks(Evidence(trainer, model, tokenizer, dataloader, optimizer))


def _run_checks(run: Evidence) -> Report:
    findings, skipped, passed = list[Finding](), list[Skipped](), list[str]()
    for check, codes in CHECKS.items():
        reason = None
        try:
            for found in check(run):
                findings.append(found)
        except CannotCheck as error:
            reason = str(error)
        except Exception as error:  # Someone's collator, model or loss may raise anything.
            reason = f"It raised {type(error).__name__}: {str(error).strip():.300}"
        for code in (code for code in codes if all(found.code != code for found in findings)):
            if reason:
                skipped.append(Skipped(code, reason))
            else:
                passed.append(code)
    findings.sort(key=lambda found: list(CODES).index(found.code))
    return Report(findings, skipped, passed, _scope(run))


def _scope(run: Evidence) -> str:
    with suppress(Exception):  # The skipped checks give the reason.
        count, unit = run.scan.total, "batches" if run.source.holds_batches else "rows"
        kind = ", as running text" if run.is_running_text else ""
        if run.source.is_stream and count == STREAM_SAMPLE:
            return f"Sampled only the first {count:,} {unit} of the stream{kind}."
        return f"Read all {count:,} {unit}{' of the stream' * run.source.is_stream}{kind}."
    return "No row could be read."
